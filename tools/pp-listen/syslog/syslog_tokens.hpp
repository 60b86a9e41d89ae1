// Recognizes the words of a syslog header. Each take_ function removes its result from the start of
// its argument, and returns an empty view if there is no match.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "common/base/ascii_scan.hpp"
#include "common/base/text.hpp"

namespace runnel::pp_listen {

inline constexpr size_t max_name_size = 255;

// Returns a table that is true for letters, digits and `extra_bytes`.
consteval std::array<bool, 256> make_name_byte_table(std::string_view extra_bytes) {
  std::array<bool, 256> table{};
  for (char c = 0; c < 0x7F; ++c)
    table[c] = is_letter(c) || is_digit(c) || extra_bytes.find(c) != std::string_view::npos;
  return table;
}

inline constexpr auto host_bytes = make_name_byte_table("._-:/@");
inline constexpr auto pid_bytes = make_name_byte_table("._-/()@+:,=#");
inline constexpr auto program_bytes = make_name_byte_table("._-/()@+");

inline std::string_view take_name(std::string_view& remaining,
                                  const std::array<bool, 256>& allowed_bytes,
                                  size_t valid_prefix_size) {
  return take_prefix_while(
      remaining, max_name_size, [&](char c) { return allowed_bytes[c & 0xFF]; }, valid_prefix_size);
}

// Each of these first skips the most frequent bytes of its field, eight at a time.
inline std::string_view take_host(std::string_view& remaining) {
  return take_name(
      remaining, host_bytes,
      scan_ascii_prefix<2, ascii_lower_case, ascii_digits, AsciiRange{'-', '.'}>(remaining));
}
inline std::string_view take_program(std::string_view& remaining) {
  return take_name(remaining, program_bytes,
                   scan_ascii_prefix<2, ascii_lower_case, AsciiRange{'-', '9'}>(remaining));
}
inline std::string_view take_pid(std::string_view& remaining) {
  return take_name(remaining, pid_bytes, scan_ascii_prefix<1, ascii_digits>(remaining));
}
inline std::string_view take_field(std::string_view& remaining) {
  return take_prefix_while(
      remaining, max_name_size, [](char c) { return c != ' '; },
      scan_ascii_prefix<2, AsciiRange{'!', '~'}>(remaining));
}

inline bool is_number(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, is_digit);
}

// Returns the severity that `word` names, or -1.
inline int parse_severity_name(std::string_view word) {
  constexpr std::array<std::pair<std::string_view, int>, 11> severities{{{"emerg", 0},
                                                                         {"panic", 0},
                                                                         {"alert", 1},
                                                                         {"crit", 2},
                                                                         {"err", 3},
                                                                         {"error", 3},
                                                                         {"warn", 4},
                                                                         {"warning", 4},
                                                                         {"notice", 5},
                                                                         {"info", 6},
                                                                         {"debug", 7}}};
  for (const auto& [name, severity] : severities) {
    if (word == name) return severity;
  }
  return -1;
}

// Returns whether `word` is a facility and a severity, like "user.info".
inline bool is_selector(std::string_view word) {
  constexpr std::array<std::string_view, 12> facilities{"kern", "user",   "mail",     "daemon",
                                                        "auth", "syslog", "lpr",      "news",
                                                        "uucp", "cron",   "authpriv", "ftp"};
  const size_t dot_index = word.find('.');
  if (dot_index == std::string_view::npos || parse_severity_name(word.substr(dot_index + 1)) < 0)
    return false;
  std::string_view facility = word.substr(0, dot_index);
  return consume_prefix(facility, "local") ? facility.size() == 1 && is_digit(facility[0])
                                           : std::ranges::count(facilities, facility) > 0;
}

// Returns whether the first word of `text` ends like a tag, or is a level.
inline bool may_start_with_tag(std::string_view text) {
  const std::string_view word = take_field(text);
  return word.ends_with(':') || word.ends_with(']') || parse_severity_name(word) >= 0 ||
         is_selector(word);
}

// Returns whether `text` starts with a CEF, LEEF or JSON message, which is never a header field.
inline bool starts_with_payload(std::string_view text) {
  return text.starts_with("CEF:") || text.starts_with("LEEF:") || text.starts_with('{');
}

// Returns whether `text` starts with a Cisco mnemonic, like "%SYS-5-CONFIG_I".
inline bool starts_with_mnemonic(std::string_view text) {
  return consume_prefix(text, "%") && take_program(text).find('-') != std::string_view::npos;
}

// A sender may omit the structured data, and its text may then start with "[INFO]" or "[42]". So an
// element without parameters needs an id like "origin" or "name@32473".
inline bool starts_with_structured_data(std::string_view text) {
  if (!consume_prefix(text, "[")) return false;
  const auto is_name_byte = [](char c) { return c != ' ' && c != ']' && c != '=' && c != '"'; };
  const std::string_view id = take_prefix_while(text, max_name_size, is_name_byte);
  if (id.find('@') != std::string_view::npos) return true;
  if (consume_prefix(text, "]")) {
    if (!id.empty() && text.starts_with('[') && text.find("=\"") < text.find(']')) return true;
    return !id.empty() && id[0] >= 'a' && std::ranges::all_of(id, is_letter) &&
           parse_severity_name(id) < 0 && (text.empty() || text[0] == ' ' || text[0] == '[');
  }
  return consume_prefix(text, " ") &&
         !take_prefix_while(text, max_name_size, is_name_byte).empty() && text.starts_with("=\"");
}

// Removes an uptime like "00:00:46: " or "1w2d: ", which a switch without a clock sends instead of
// a timestamp.
inline std::string_view take_uptime(std::string_view& text) {
  std::string_view remaining = text;
  const auto take_component = [&](std::string_view suffixes) {
    return !take_digits(remaining, 3).empty() &&
           !take_prefix_while(remaining, 1, [&](char c) {
              return suffixes.find(c) != std::string_view::npos;
            }).empty();
  };
  const bool is_clock = text.substr(std::min<size_t>(2, text.size()), 1) == ":";
  const bool has_components =
      is_clock ? take_component(":") && take_component(":") && take_component(":")
               : take_component("ywd") && take_component("wdh") && consume_prefix(remaining, ":");
  if (!has_components || !remaining.starts_with(" %")) return {};
  const std::string_view uptime(text.begin(), remaining.begin() - 1);
  text = remaining.substr(1);
  return uptime;
}

}  // namespace runnel::pp_listen
