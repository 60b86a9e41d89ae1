// Parses and formats decimal numbers, eight digits at a time in a 64-bit word. A loop over single
// digits would cost a branch misprediction at its end.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace runnel {

static_assert(std::endian::native == std::endian::little);

namespace detail {

inline constexpr uint64_t eight_zero_digits = 0x3030'3030'3030'3030;

// Returns the eight bytes at `bytes`, with each digit replaced by its value.
inline uint64_t load_digit_values(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word ^ eight_zero_digits;
}

// The arguments are from load_digit_values(). Each is converted with three multiplications.
inline std::optional<int64_t> combine_sixteen_digits(uint64_t high, uint64_t low) {
  constexpr uint64_t ones = 0x0101'0101'0101'0101;
  if (((high | low | (high + 6 * ones) | (low + 6 * ones)) & 0xF0 * ones) != 0) return std::nullopt;
  const auto combine_eight_digits = [](uint64_t digits) {
    const uint64_t pairs = (digits * 10 + (digits >> 8)) & 0x00FF'00FF'00FF'00FF;
    const uint64_t quads = (pairs * 100 + (pairs >> 16)) & 0x0000'FFFF'0000'FFFF;
    return (quads * 10'000 + (quads >> 32)) & 0xFFFF'FFFF;
  };
  return combine_eight_digits(high) * 100'000'000 + combine_eight_digits(low);
}

}  // namespace detail

// Parses `text` if it is 13 digits with no leading zero, as epoch milliseconds are from 2001 to
// 2286.
inline std::optional<int64_t> parse_thirteen_digits(std::string_view text) {
  if (text.size() != 13 || text.front() == '0') return std::nullopt;
  return detail::combine_sixteen_digits(detail::load_digit_values(text.data()) << 24,
                                        detail::load_digit_values(text.data() + 5));
}

// Parses the last `digit_count` bytes of `text` if there are 1 to 16 and all are digits. Requires
// text.size() >= 16.
inline std::optional<int64_t> parse_trailing_digits(std::string_view text, size_t digit_count) {
  if (digit_count == 0 || digit_count > 16) return std::nullopt;
  const uint64_t high = detail::load_digit_values(text.data() + text.size() - 16);
  const uint64_t low = detail::load_digit_values(text.data() + text.size() - 8);
  const uint64_t mask = UINT64_MAX << 8 * (-digit_count % 8);
  return digit_count > 8 ? detail::combine_sixteen_digits(high & mask, low)
                         : detail::combine_sixteen_digits(0, low & mask);
}

inline constexpr size_t integer_buffer_size = 24;

// Writes `value` to `out`, which has integer_buffer_size writable bytes. Returns the end of the
// text.
inline char* format_integer(int64_t value, char* out) {
  constexpr uint64_t hundred_million = 100'000'000;
  // Returns one digit in each byte, with leading zeros. The multiplications divide each lane by 100
  // and by 10.
  const auto split_into_digits = [](uint64_t eight_digits) {
    const uint64_t quads = eight_digits / 10'000 | eight_digits % 10'000 << 32;
    const uint64_t hundreds = quads * 10'486 >> 20 & 0x0000'007F'0000'007F;
    const uint64_t pairs = hundreds | (quads - hundreds * 100) << 16;
    const uint64_t tens = pairs * 103 >> 10 & 0x000F'000F'000F'000F;
    return tens | (pairs - tens * 10) << 8;
  };
  const auto write_digits = [&](uint64_t digits, int leading_zeros) {
    const uint64_t text = (digits | detail::eight_zero_digits) >> 8 * leading_zeros;
    std::memcpy(out, &text, sizeof text);
    return out += 8 - leading_zeros;
  };
  const auto write_leading_digits = [&](uint64_t digits) {
    return write_digits(digits, std::countr_zero(digits | uint64_t{1} << 56) / 8);
  };
  const auto number = static_cast<uint64_t>(value);
  if (number < 100) {
    const uint64_t tens = number * 103 >> 10;
    return write_digits(tens << 48 | (number - tens * 10) << 56, 6 + int{tens == 0});
  }
  if (number < hundred_million) return write_leading_digits(split_into_digits(number));
  if (number >= hundred_million * hundred_million)
    return std::to_chars(out, out + integer_buffer_size, value).ptr;
  // The branch for epoch milliseconds predicts well, so the instructions after it need not wait for
  // the digit count.
  const uint64_t high = number / hundred_million;
  high >= 10'000 && high < 100'000 ? write_digits(split_into_digits(high), 3)
                                   : write_leading_digits(split_into_digits(high));
  return write_digits(split_into_digits(number % hundred_million), 0);
}

}  // namespace runnel
