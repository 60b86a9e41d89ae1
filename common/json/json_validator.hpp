// Parses a JSON text and validates every byte of it, which simdjson's on-demand parser does not do.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.hpp"
#include "common/json/string_size.hpp"

namespace runnel {

inline constexpr std::string_view not_utf8_error = "the body is not UTF-8";

// Returns the value of `key` in `value`, or nullopt if that is not an object with such a key.
// Unlike simdjson's at_key(), it returns the last value of a repeated key, as jq and Jackson do.
inline std::optional<simdjson::dom::element> find_member(simdjson::dom::element value,
                                                         std::string_view key) {
  std::optional<simdjson::dom::element> found;
  if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
    for (auto member = object.begin(), end = object.end(); member != end; ++member) {
      if (member.key_equals(key)) found = member.value();
    }
  }
  return found;
}

class JsonValidator {
 public:
  // The result is valid until the next call. An integer too large for 64 bits is parsed as a
  // double, and a number too large for a double as 1e300.
  Result<simdjson::dom::element> parse_document(std::string_view text);

 private:
  std::string_view clamp_huge_numbers(std::string_view text);

  simdjson::dom::parser parser_;
  std::string clamped_text_;
};

}  // namespace runnel
