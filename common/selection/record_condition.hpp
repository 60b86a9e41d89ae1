// A pattern that one part of a record must match.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/json/field_locator.hpp"
#include "common/record/record.hpp"
#include "common/regex/regex.hpp"

namespace runnel {

class RecordCondition {
 public:
  enum class Target { mark, header, json_field, body };

  // For a header or a JSON field, `text` is NAME=RE. Throws UsageError if it is invalid.
  RecordCondition(Target target, std::string_view text, Regex::Options options = {});

  Target get_target() const { return target_; }
  // Returns the name of the header, or the path of the field.
  const std::string& get_name() const { return name_; }
  const std::string& get_pattern() const { return pattern_; }

  // Returns the text that the pattern must match, or nullopt if `record` has no such part. It is
  // valid until the next call.
  std::optional<std::string_view> find_subject(const Record& record);
  Regex::Result match_record(const Record& record) {
    const auto subject = find_subject(record);
    ++(subject ? subject_count_ : absent_subject_count_);
    return subject ? regex_.find_match(*subject) : Regex::Result::no_match;
  }

  // Returns whether match_record() has had records, and none of them had the part.
  bool is_subject_always_absent() const { return subject_count_ == 0 && absent_subject_count_ > 0; }

  // Returns whether the event of a `record` that has just failed to match may still do so, because
  // the record is unparsed, split, in another charset, or damaged JSON.
  bool may_miss_match(const Record& record) const;

 private:
  Target target_;
  std::string name_;
  std::string pattern_;
  Regex regex_;
  std::unique_ptr<json::FieldLocator> locator_;
  uint64_t subject_count_ = 0;
  uint64_t absent_subject_count_ = 0;
  bool has_invalid_json_ = false;  // in the last record
};

}  // namespace runnel
