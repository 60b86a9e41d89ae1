// Operations on ASCII and UTF-8 text.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace runnel {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_ascii(char c) { return (c & 0x80) == 0; }

// Removes `prefix` from the front of `text`, if it is there.
constexpr bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes and returns the leading bytes of `text` that satisfy `predicate`, up to `max_size`. The
// first `size` bytes, where `size` <= `max_size`, are assumed to satisfy it.
template <class Predicate>
constexpr std::string_view take_prefix_while(std::string_view& text, size_t max_size,
                                             Predicate predicate, size_t size = 0) {
  max_size = std::min(max_size, text.size());
  while (size < max_size && predicate(text[size])) ++size;
  const std::string_view prefix(text.data(), size);
  text.remove_prefix(size);
  return prefix;
}

constexpr std::string_view take_digits(std::string_view& text, size_t max_size) {
  return take_prefix_while(text, max_size, [](char c) { return is_digit(c); });
}

// Valid only for ASCII letters and digits.
constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return (x | 0x20) == (y | 0x20); });
}

// `digits` must consist of at most 18 decimal digits.
constexpr int64_t parse_digits(std::string_view digits) {
  int64_t value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

constexpr std::string_view strip_bom(std::string_view text) {
  consume_prefix(text, "\xEF\xBB\xBF");
  return text;
}

// Parses all of `text`. Returns nullopt if it is not an integer in the range of T.
template <class T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

constexpr std::string_view trim_whitespace(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string to_lower_case(std::string_view text);  // ASCII letters only
std::vector<std::string_view> split_text(std::string_view text, char separator);
// Splits a list like "a, b,", trims the items, and omits empty ones.
std::vector<std::string> split_comma_list(std::string_view text);

bool is_utf8(std::string_view bytes);

// Returns the size of the first character, or 0 if it is invalid UTF-8.
size_t get_character_size(std::string_view bytes);
// Like get_character_size(), but also returns 0 for a control character.
size_t get_printable_size(std::string_view bytes);

// Escapes `bytes` so that they cannot control a terminal. Control characters that are not in
// `allowed` become \u00XX, and invalid UTF-8 bytes become \xXX.
std::string escape_unprintable(std::string_view bytes, std::string_view allowed = "");

// Returns "1 record" or "2 records".
std::string format_count(uint64_t count, std::string_view noun);

struct StringHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

// A map whose lookup by string_view does not allocate.
template <class Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;

}  // namespace runnel
