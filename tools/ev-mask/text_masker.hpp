// Replaces the matches of the detectors and patterns in one text, whatever escapes they are in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/json/document_text.hpp"
#include "common/regex/regex.hpp"
#include "tools/ev-mask/replacer.hpp"
#include "tools/ev-mask/text_layers.hpp"

namespace runnel::ev_mask {

class TextMasker {
 public:
  // Throws UsageError for an invalid pattern.
  TextMasker(DetectorSet detectors, const std::vector<std::string>& patterns, Replacer& replacer);

  bool has_searches() const { return detectors_.any() || !patterns_.empty(); }
  uint64_t get_match_count() const { return match_count_; }

  // Returns the new text, which is valid until the next call, or nullopt if there is no match. Sets
  // `error` if the search was incomplete, and then still replaces the matches that it has found.
  std::optional<std::string_view> mask_text(std::string_view text, std::string_view& error);

 private:
  struct LocatedMatch {
    TextRange range;  // in the last layer
    size_t layer;
    Match match;
  };

  void search_layer(size_t layer, std::string_view& error);
  bool search_patterns(std::string_view text);
  std::string_view replace_matches();

  DetectorSet detectors_;
  std::vector<Regex> patterns_;
  Replacer& replacer_;
  TextLayers layers_;
  std::vector<Match> layer_matches_;
  std::vector<LocatedMatch> matches_;
  json::DocumentText validator_;
  Buffer result_;
  uint64_t match_count_ = 0;
};

}  // namespace runnel::ev_mask
