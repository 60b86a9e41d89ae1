// Masks every part of a record that can have a sender's text: the body, the names and values of
// the headers, and the mark.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/record/record.hpp"
#include "tools/ev-mask/text_masker.hpp"

namespace runnel::ev_mask {

struct MaskOptions {
  DetectorSet detectors;
  std::vector<std::string> patterns;
  std::vector<std::string> field_paths;
  std::vector<std::string> kept_headers;
  std::optional<std::string> key_path;
};

class RecordMasker {
 public:
  // Throws UsageError, or FatalError if the key is unusable.
  explicit RecordMasker(const MaskOptions& options);

  // Masks what it can. Returns why data may remain in `record`, or "". That never quotes it.
  std::string_view mask_record(Record& record);

  uint64_t get_masked_count() const { return text_masker_.get_match_count() + field_count_; }
  // A --field that no record had is probably mistyped, and no mark would show that.
  void report_unmatched_fields(uint64_t record_count) const;

 private:
  struct Field {
    std::string text;
    json::Path path;
    bool has_matched = false;
  };

  void mask_body(Record& record, std::string_view& error);
  void mask_headers(Record& record, std::string_view& error);
  std::optional<std::string_view> mask_header_value(const Header& header, std::string_view& error);
  std::optional<std::string_view> mask_fields(std::string_view& error);

  Replacer replacer_;
  TextMasker text_masker_;
  std::vector<Field> fields_;
  std::vector<std::string_view> kept_headers_;
  json::DocumentText document_;
  std::vector<std::string_view> field_values_;
  uint64_t field_count_ = 0;
};

}  // namespace runnel::ev_mask
