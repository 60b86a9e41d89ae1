#include "tools/ts-extract/epoch.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace runnel::ts_extract {

[[gnu::noinline]] std::optional<int64_t> parse_decimal_epoch(std::string_view text,
                                                             EpochUnit unit) {
  const bool is_negative = consume_prefix(text, "-");
  std::string_view integer_part = take_digits(text, SIZE_MAX);
  std::string_view fraction = consume_prefix(text, ".") ? take_digits(text, SIZE_MAX) : "";
  if (integer_part.empty()) return std::nullopt;
  int64_t exponent = 0;
  if (consume_prefix(text, "e") || consume_prefix(text, "E")) {
    consume_prefix(text, "+");
    const auto parsed_exponent = parse_integer<int16_t>(text);
    if (!parsed_exponent) return std::nullopt;
    exponent = *parsed_exponent;
  } else if (!text.empty()) {
    return std::nullopt;
  }
  while (consume_prefix(integer_part, "0")) {
  }
  while (integer_part.empty() && consume_prefix(fraction, "0")) --exponent;
  if (integer_part.empty() && fraction.empty()) return 0;

  const int64_t magnitude = std::ssize(integer_part) + exponent;
  const int64_t unit_digits = unit != EpochUnit::by_magnitude
                                  ? static_cast<int64_t>(unit)
                                  : std::clamp<int64_t>((magnitude - 9) / 3 * 3, 0, 9);
  const int64_t millis_digit_count = magnitude + 3 - unit_digits;
  if (millis_digit_count > 18) return is_negative ? -INT64_MAX : INT64_MAX;
  int64_t millis = 0;
  for (int64_t i = 0; i < millis_digit_count; ++i) {
    const int64_t fraction_index = i - std::ssize(integer_part);
    char digit = '0';
    if (fraction_index < 0) {
      digit = integer_part[i];
    } else if (fraction_index < std::ssize(fraction)) {
      digit = fraction[fraction_index];
    }
    millis = millis * 10 + (digit - '0');
  }
  return is_negative ? -millis : millis;
}

std::string_view take_epoch_word(std::string_view& text) {
  constexpr size_t max_digit_count = 20;
  std::string_view remaining = text;
  const std::string_view digits = take_digits(remaining, max_digit_count);
  if (digits.size() < 10 || digits.size() % 3 != 1 || digits[0] == '0' || digits[0] > '2')
    return {};
  if (remaining.size() > 1 && is_digit(remaining[1]) && consume_prefix(remaining, "."))
    take_digits(remaining, 9);
  if (!remaining.empty() && (is_letter(remaining[0]) || is_digit(remaining[0]))) return {};
  text = remaining;
  return {digits.begin(), remaining.begin()};
}

}  // namespace runnel::ts_extract
