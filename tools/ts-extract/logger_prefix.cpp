#include "tools/ts-extract/logger_prefix.hpp"

#include <algorithm>
#include <array>

#include "tools/ts-extract/time_keys.hpp"

namespace runnel::ts_extract {
namespace {

constexpr size_t max_unbracketed_words = 4;

bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

bool is_log_level(std::string_view word) {
  static constexpr auto levels = std::to_array<std::string_view>(
      {"info", "warn", "error", "debug", "trace", "fatal", "warning", "notice", "critical",
       "severe", "fine", "verbose", "crit", "err", "alert", "erro", "debu", "trac", "fata"});
  // A prefilter that rejects most words: for each size, a bitmask of the case-folded first bytes.
  static constexpr auto initials = [] {
    std::array<uint32_t, 9> bits{};
    for (const std::string_view level : levels) bits.at(level.size()) |= 1U << (level[0] & 31);
    return bits;
  }();
  if (word.size() <= 1) return word.size() == 1;
  return word.size() < initials.size() && (initials[word.size()] >> (word[0] & 31) & 1) != 0 &&
         std::ranges::any_of(
             levels, [&](std::string_view level) { return equals_ignoring_case(word, level); });
}

// Detects a logger's timestamp without a date. Any later timestamp is part of the message.
bool is_time_of_day(std::string_view word) {
  consume_prefix(word, "[");
  return !take_digits(word, 2).empty() && consume_prefix(word, ":") &&
         take_digits(word, 3).size() == 2 && consume_prefix(word, ":") &&
         take_digits(word, 3).size() == 2 && !word.starts_with(':');
}

// Returns the word of letters and digits at the end of `text`.
std::string_view get_trailing_word(std::string_view text) {
  size_t start = text.size();
  while (start > 0 && is_word_character(text[start - 1])) --start;
  return text.substr(start);
}

// Returns whether `prefix` ends inside the arguments of a call, as in `parse(1, `.
bool ends_in_arguments(std::string_view prefix) {
  for (size_t offset = prefix.find('('); offset != std::string_view::npos;
       offset = prefix.find('(', offset + 1)) {
    if (offset > 0 && is_word_character(prefix[offset - 1]) &&
        prefix.find(')', offset) == std::string_view::npos)
      return true;
  }
  return false;
}

// Returns whether the last byte of `prefix` makes the text after it a quotation, a subscript, or
// part of a path or a name.
bool embeds_following_text(std::string_view prefix) {
  const char last = prefix.back();
  prefix.remove_suffix(1);
  if (is_quote(last)) {
    // A quote may also open the line, or a field of CSV whose earlier fields are not prose.
    if (prefix.empty()) return false;
    if (prefix.back() == ' ') return !is_quote(prefix.front());
    if (prefix.back() == '[' || prefix.back() == '(') return prefix.size() > 1;
    return std::string_view(",;|\t").find(prefix.back()) == std::string_view::npos;
  }
  if (std::string_view("[{</\\_-@#").find(last) == std::string_view::npos) return false;
  const std::string_view word = get_trailing_word(prefix);
  if (word.empty()) return last == '/' || last == '\\' || last == '_';
  return !is_log_level(word) && (last != '[' || is_plain_word(word));
}

}  // namespace

[[gnu::flatten]] bool is_plain_word(std::string_view word) {
  if (word.ends_with(':')) {
    if (word.ends_with("Exception:") || (word.ends_with("Error:") && word != "Error:")) return true;
    word.remove_suffix(1);
  } else if (word.ends_with(',')) {
    word.remove_suffix(1);
  }
  return !word.empty() &&
         std::ranges::all_of(word, [](char c) { return is_letter(c) || !is_ascii(c); }) &&
         !is_log_level(word);
}

[[gnu::flatten]] std::string_view get_trailing_key(std::string_view prefix) {
  if (prefix.ends_with('"') || prefix.ends_with('\'')) prefix.remove_suffix(1);
  if (!prefix.ends_with('=') && !prefix.ends_with(':')) return {};
  const bool may_be_level = prefix.ends_with(':') && !prefix.ends_with("\":");
  prefix.remove_suffix(prefix.ends_with("\":") ? 2 : 1);
  size_t start = prefix.size();
  const auto is_key_character = [](char c) {
    return is_word_character(c) || c == '_' || c == '@' || !is_ascii(c);
  };
  while (start > 0 && is_key_character(prefix[start - 1])) --start;
  const std::string_view key = prefix.substr(start);
  if (key.empty() || is_digit(key.front()) || (may_be_level && is_log_level(key))) return {};
  // In "start-time", "job.time" and "?time", the key is not "time".
  const bool is_qualified =
      start > 1 && prefix[start - 2] != ' ' &&
      std::string_view("-.?&").find(prefix[start - 1]) != std::string_view::npos;
  return is_qualified ? prefix.substr(start - 1) : key;
}

[[gnu::noinline, gnu::flatten]] bool is_logger_prefix(std::string_view prefix) {
  if (prefix.empty()) return true;
  const std::string_view whole_prefix = prefix;
  const std::string_view key = get_trailing_key(prefix);
  if (!key.empty() && get_time_key_rank(key) == no_time_key) return false;
  const bool is_in_pairs = !key.empty() && prefix.find('=') < prefix.find(' ');
  const bool allows_words = !key.empty() || prefix.ends_with('[');
  size_t word_count = 0;
  for (bool follows_plain = false; !is_in_pairs && !prefix.empty();) {
    const std::string_view word =
        take_prefix_while(prefix, max_prefix_size, [](char c) { return c != ' ' && c != '\t'; });
    if (!prefix.empty()) prefix.remove_prefix(1);
    if (word.empty()) continue;
    const bool is_plain = is_plain_word(word);
    if ((is_plain && (follows_plain || !allows_words)) || is_time_of_day(word) ||
        (!allows_words && ++word_count > max_unbracketed_words))
      return false;
    follows_plain = is_plain;
  }
  return !ends_in_arguments(whole_prefix) && (!key.empty() || !embeds_following_text(whole_prefix));
}

}  // namespace runnel::ts_extract
