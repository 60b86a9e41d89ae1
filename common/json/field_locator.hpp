// Finds the value at one path in the JSON of a record's body. body_parser.hpp describes which
// bodies are accepted. If an object repeats a key, the last value counts, as in jq.
#pragma once

#include <memory>
#include <string_view>

#include "common/json/path.hpp"

namespace runnel::json {

class BodyParser;

class FieldLocator {
 public:
  enum class Kind { not_json, absent, null, string_or_number, other };

  struct Value {
    Kind kind = Kind::not_json;
    std::string_view text;          // decoded for a string; the source text for other types
    std::string_view token;         // of a string or a number; it points into get_document_text()
    bool has_masked_bytes = false;  // `text` lost characters that were not UTF-8
  };

  static constexpr std::string_view not_json_reason = "the body is not a JSON object or array";

  explicit FieldLocator(Path path);
  ~FieldLocator();

  // The result's `text` is valid until the next call.
  Value find_value(std::string_view body);
  // Returns the parser's copy of the JSON, which is valid until the next call of find_value().
  std::string_view get_document_text() const;

 private:
  Path path_;
  bool is_path_scannable_;
  std::unique_ptr<BodyParser> parser_;
};

}  // namespace runnel::json
