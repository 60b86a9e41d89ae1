// The tokens of a timestamp. Each take_ function removes its token from the start of its argument,
// and leaves the argument unchanged if the token is absent.
#pragma once

#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

#include "common/base/text.hpp"
#include "common/time/zone.hpp"

namespace runnel {

inline bool is_upper_case(char c) { return c >= 'A' && c <= 'Z'; }

inline std::string to_upper_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = is_letter(c) ? static_cast<char>(c & ~0x20) : c;
  return result;
}

inline bool starts_with_signed_number(std::string_view text) {
  return text.size() > 1 && (text[0] == '+' || text[0] == '-') && is_digit(text[1]);
}

// Returns whether `text` starts with a signed number that no quantity is written like: "+08",
// "-0700" or "+10:00", but not "-10" or "-1000".
inline bool starts_with_certain_offset(std::string_view text) {
  if (!starts_with_signed_number(text)) return false;
  text.remove_prefix(1);
  const std::string_view digits = take_digits(text, 5);
  if (digits.size() <= 2 && consume_prefix(text, ":") && take_digits(text, 3).size() == 2)
    return true;
  return digits[0] == '0' && (digits.size() == 2 || digits.size() == 4);
}

// Returns whether `text` starts with a colon and exactly two digits.
inline bool starts_with_seconds(std::string_view text) {
  return consume_prefix(text, ":") && take_digits(text, 3).size() == 2;
}

// Pairs of AM and PM. java.util.logging writes them in upper case, and Spanish has a no-break
// space.
inline constexpr auto am_pm_words = std::to_array<std::string_view>(
    {"AM",    "PM",    "am",    "pm",    "a.m.",       "p.m.",       "A.M.",       "P.M.",
     "a. m.", "p. m.", "A. M.", "P. M.", "a.\u00A0m.", "p.\u00A0m.", "A.\u00A0M.", "P.\u00A0M.",
     "上午",  "下午",  "午前",  "午後",  "오전",       "오후"});

inline std::string_view take_am_pm(std::string_view& text) {
  if (text.empty() || (is_ascii(text[0]) && (text[0] | 0x20) != 'a' && (text[0] | 0x20) != 'p'))
    return {};
  for (const std::string_view word : am_pm_words) {
    if (const char* const begin = text.begin(); consume_prefix(text, word))
      return {begin, word.size()};
  }
  return {};
}

inline bool is_zone_id_character(char c) {
  return is_letter(c) || is_digit(c) || c == '/' || c == '_' || c == '-' || c == '+';
}

inline bool take_zone_id(std::string_view& text) {
  static constexpr auto areas = std::to_array<std::string_view>(
      {"Africa/", "America/", "Antarctica/", "Arctic/", "Asia/", "Atlantic/", "Australia/",
       "Brazil/", "Canada/", "Etc/", "Europe/", "Indian/", "Pacific/", "US/"});
  std::string_view after = text;
  take_prefix_while(after, 10, [](char c) { return is_letter(c); });
  if (!after.starts_with('/')) return false;
  if (std::ranges::none_of(areas, [&](std::string_view area) { return text.starts_with(area); }))
    return false;
  take_prefix_while(text, 64, is_zone_id_character);
  return true;
}

// Returns the digits of a fraction of a second. After a comma or a colon, their number must be a
// multiple of 3, or a zone must follow; otherwise they are more likely the next field of the line.
inline std::string_view take_fraction(std::string_view& remaining) {
  if (remaining.empty() || (remaining[0] != '.' && remaining[0] != ',' && remaining[0] != ':'))
    return {};
  std::string_view after = remaining.substr(1);
  const std::string_view digits = take_digits(after, 18);
  if (digits.empty()) return {};
  if (remaining[0] != '.' && digits.size() % 3 != 0) {
    const std::string_view next = after.substr(after.starts_with(' ') ? 1 : 0);
    if (!after.starts_with('Z') && !next.starts_with("UTC") && !next.starts_with("GMT") &&
        !starts_with_signed_number(next))
      return {};
  }
  remaining = after;
  return digits;
}

// Accepts "+08", "+0800", "+08:00" and "+8:00". With a `min_digits` of 1, as after "GMT", also
// accepts "+8".
inline bool take_offset(std::string_view& text, size_t min_digits = 2) {
  std::string_view remaining = text;
  if (!consume_prefix(remaining, "+") && !consume_prefix(remaining, "-")) return false;
  const std::string_view digits = take_digits(remaining, 5);
  if (digits.size() <= 2 && remaining.size() > 2 && is_digit(remaining[1]) &&
      consume_prefix(remaining, ":")) {
    take_digits(remaining, 2);
    min_digits = 1;
  }
  const auto offset = parse_offset({text.begin(), remaining.begin()});
  if (digits.size() < min_digits || !offset || *offset % 900 != 0 ||
      std::abs(*offset) > int64_t{14} * 3600)
    return false;
  text = remaining;
  return true;
}

inline bool starts_with_year(std::string_view text) {
  const std::string_view digits = take_digits(text, 5);
  if (digits.size() != 4 || !(digits.starts_with("19") || digits.starts_with("20"))) return false;
  // "2001:db8::1" is an IPv6 address, and "2000.5" a number.
  if (consume_prefix(text, ":") || consume_prefix(text, "."))
    return text.empty() || text[0] == ' ' || text[0] == '\t';
  return text.empty() ||
         std::string_view(" \t\r\n])>,;|\"'[<}").find(text[0]) != std::string_view::npos;
}

}  // namespace runnel
