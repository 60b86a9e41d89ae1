// Parses epoch numbers digit by digit. Through a double, 1781481600.123 would end in 122.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/digits.hpp"

namespace runnel::ts_extract {

// The value of a unit is its number of decimal digits below one second.
enum class EpochUnit { by_magnitude = -1, seconds = 0, millis = 3, micros = 6, nanos = 9 };

// Converts `text`, a decimal number with an optional sign, fraction and exponent, to whole
// milliseconds. Saturates on overflow. With `by_magnitude`, up to 11 integer digits are seconds, up
// to 14 milliseconds, up to 17 microseconds, and more nanoseconds, which is correct for any time
// from 1974 to 5138.
std::optional<int64_t> parse_decimal_epoch(std::string_view text, EpochUnit unit);

// Like parse_decimal_epoch(), with a fast path for milliseconds.
inline std::optional<int64_t> parse_epoch(std::string_view text, EpochUnit unit) {
  if (unit == EpochUnit::by_magnitude || unit == EpochUnit::millis) {
    if (const auto millis = parse_thirteen_digits(text)) return millis;
  }
  return parse_decimal_epoch(text, unit);
}

// Removes and returns a word that looks like an epoch number for a time from 2001 to 2065, in
// seconds, milliseconds or a finer unit. Returns an empty string if `text` starts with none.
std::string_view take_epoch_word(std::string_view& text);

}  // namespace runnel::ts_extract
