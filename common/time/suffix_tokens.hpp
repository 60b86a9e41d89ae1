// Classifies the words and delimiters that follow a time of day. These functions have no state;
// timestamp_suffix.cpp decides what a sequence of such tokens means.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/text.hpp"
#include "common/time/timestamp_tokens.hpp"
#include "common/time/zone.hpp"

namespace runnel {

inline constexpr size_t max_abbreviation_size = 7;  // the limit of Cisco's "clock timezone"
inline constexpr size_t hours_only_size = std::string_view("+08").size();

inline std::string_view take_abbreviation(std::string_view& text) {
  return take_prefix_while(text, max_abbreviation_size, [](char c) { return is_letter(c); });
}

inline bool is_field_separator(char c) {
  return c == '\t' || c == ',' || c == '|' || c == ';' || c == '_';
}

inline bool is_field_closer(char c) { return c == ']' || c == '"' || c == ')'; }

// Removes the delimiters between two fields of a line, such as `,`, `] [` or `","`.
inline void skip_field_boundary(std::string_view& text) {
  const char first = text[0];
  text.remove_prefix(1);
  if (!is_field_closer(first)) return;
  take_prefix_while(text, 1, [](char c) { return c == ' ' || is_field_separator(c); });
  take_prefix_while(text, 1,
                    [&](char c) { return first == '"' ? c == '"' : c == '[' || c == '('; });
}

// A prefilter for a zone in the field after the closing delimiter at the start of `text`.
inline bool may_precede_zone_field(std::string_view text) {
  skip_field_boundary(text);
  if (text.empty() || !is_upper_case(text[0])) return starts_with_signed_number(text);
  const std::string_view word = take_prefix_while(text, 10, [](char c) { return is_letter(c); });
  return text.starts_with('/') || (word.size() <= 4 && can_end_zone_abbreviation(word.back()));
}

// Returns whether `text` starts with a colon and an IPv4 address.
inline bool starts_with_address_field(std::string_view text) {
  return std::ranges::all_of(std::array{":", ".", ".", "."}, [&](std::string_view separator) {
    return consume_prefix(text, separator) && !take_digits(text, 3).empty();
  });
}

// Guam's is the only abbreviation in the tz database that has a lower-case letter.
inline bool has_abbreviation_case(std::string_view word) {
  return std::ranges::all_of(word, is_upper_case) || word == "ChST";
}

inline bool is_utc_name(std::string_view word) {
  return equals_ignoring_case(word, "UTC") || equals_ignoring_case(word, "GMT");
}

// Returns whether `text` starts with a space and a lower-case word, as in " degrees".
inline bool starts_with_unit(std::string_view text) {
  return consume_prefix(text, " ") &&
         !take_prefix_while(text, SIZE_MAX, [](char c) { return c >= 'a' && c <= 'z'; }).empty() &&
         (text.empty() || text[0] == ' ' || text[0] == ',' || text[0] == '.');
}

// Returns whether `text` starts with a space and a word that is no log level, as in " dBm" or " C".
inline bool may_start_with_unit(std::string_view text) {
  if (!consume_prefix(text, " ")) return false;
  const std::string_view word = take_abbreviation(text);
  return !word.empty() && (word.size() < 3 || !std::ranges::all_of(word, is_upper_case));
}

// These abbreviations are also common as the names of hosts, regions and threads.
inline bool is_ordinary_word(std::string_view abbreviation) {
  constexpr auto words = std::to_array<std::string_view>(
      {"AFT", "ART", "BOT", "CAT", "COT", "EAT", "ICT", "MET", "PET", "VET", "WEST", "WET", "WIT"});
  return std::ranges::count(words, abbreviation) > 0;
}

inline bool is_level_name(std::string_view word) {
  constexpr auto levels =
      std::to_array<std::string_view>({"TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERR",
                                       "ERROR", "SEVERE", "CRIT", "FATAL", "ALERT", "LOG"});
  return std::ranges::count(levels, word) > 0;
}

}  // namespace runnel
