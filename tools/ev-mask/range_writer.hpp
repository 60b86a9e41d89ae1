// Copies a text with some ranges replaced. If the text is valid JSON, so is the result: a number or
// a keyword that a range touches becomes a string, and quotes and punctuation are never replaced.
#pragma once

#include <optional>
#include <string_view>

#include "common/json/document_text.hpp"
#include "tools/ev-mask/text_layers.hpp"

namespace runnel::ev_mask {

class RangeWriter {
 public:
  // Clears `result`. `validator` is used only if a range may be outside the strings of a document.
  RangeWriter(const TextLayers& layers, json::DocumentText& validator, Buffer& result);

  // `range` is in the last layer, and follows the previous one. `is_plain` says that it has no
  // quote and no punctuation of JSON.
  void replace_range(TextRange range, std::string_view replacement, bool is_plain);
  std::string_view finish_text();

 private:
  bool is_inside_string(TextRange source, bool is_plain);
  bool is_valid_document();
  void advance_token(size_t offset);
  void replace_tokens(TextRange source, std::string_view replacement);
  void replace_in_text(TextRange range, std::string_view replacement);
  void replace_source(TextRange source, std::string_view replacement, std::string_view quote = {});

  const TextLayers& layers_;
  json::DocumentText& validator_;
  Buffer& result_;
  std::string_view text_;
  TextRange document_{};  // empty if the text has none
  TextRange token_{};     // of the document
  std::optional<bool> is_valid_;
  size_t copied_size_ = 0;
};

}  // namespace runnel::ev_mask
