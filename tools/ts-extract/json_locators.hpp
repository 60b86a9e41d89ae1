// Locates the text of the timestamp in a JSON body. A result is valid until the locator's next
// call.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.hpp"
#include "common/json/field_locator.hpp"

namespace runnel::ts_extract {

// Returns whether `body` starts with '{' and ends with '}', ignoring a BOM and whitespace.
bool has_json_object_braces(std::string_view body);

// Locates the field that --json names.
class JsonPathLocator {
 public:
  // Throws UsageError if `path` is invalid.
  explicit JsonPathLocator(const std::string& path);

  // Returns nullopt if the field is absent.
  std::optional<TextResult> find_time_text(std::string_view body);
  // Returns false if no zone key is beside the text that find_time_text() has just returned.
  bool may_have_zone_key() const;

 private:
  std::unique_ptr<json::FieldLocator> field_;
  std::string_view token_;
  std::string wrong_type_error_;
};

// Locates the values of the top-level keys that are in `time_keys`. A repeated key has its last
// value.
class DefaultKeyLocator {
 public:
  struct Candidate {
    size_t rank;  // the index in `time_keys`
    std::string_view key;
    std::string_view text;
    std::string_view zone;  // the value of an adjacent key like "tz", if any
  };

  DefaultKeyLocator();
  ~DefaultKeyLocator();

  // Returns the candidates in order of rank, the most likely first.
  std::span<const Candidate> find_candidates(std::string_view body);

  // Returns whether more JSON follows the object in which find_candidates() found its result.
  bool has_trailing_json() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel::ts_extract
