// Runnel's `timestamp` header is epoch milliseconds, but other producers use that name with other
// units.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/text.hpp"

namespace runnel::kafka_get {

// Returns `text` in milliseconds if it is epoch seconds, with an optional fraction, microseconds or
// nanoseconds, of a time from 1973 to 2286. As milliseconds, such a number would be in early 1970
// or after the year 5000.
inline std::optional<int64_t> convert_foreign_epoch(std::string_view text) {
  const std::string_view digits = take_digits(text, SIZE_MAX);
  const std::string_view fraction = consume_prefix(text, ".") ? take_digits(text, SIZE_MAX) : "";
  if (!text.empty() || digits.starts_with('0')) return std::nullopt;
  const size_t size = digits.size();
  if (size == 15 || size == 16) return parse_digits(digits.substr(0, size - 3));
  if (size == 18 || size == 19) return parse_digits(digits.substr(0, size - 6));
  if (size != 9 && size != 10) return std::nullopt;
  int64_t millis = parse_digits(digits);
  for (size_t i = 0; i < 3; ++i)
    millis = millis * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
  return millis;
}

}  // namespace runnel::kafka_get
