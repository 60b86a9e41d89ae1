#include "tools/ts-extract/stated_context.hpp"

#include <algorithm>
#include <string>

#include "common/time/timestamp_fields.hpp"
#include "common/time/timestamp_tokens.hpp"

namespace runnel::ts_extract {
namespace {

constexpr size_t year_size = 4;

bool is_date_separator(char c) { return c == '-' || c == '/' || c == '.'; }

bool is_year(std::string_view digits) {
  return digits.size() == year_size && starts_with_year(digits);
}

// Removes and returns the trailing bytes of `text` that satisfy `predicate`.
template <class Predicate>
std::string_view take_suffix_while(std::string_view& text, Predicate predicate) {
  const char* const end = text.end();
  while (!text.empty() && predicate(text.back())) text.remove_suffix(1);
  return {text.end(), end};
}

// Removes and returns a year and the separator after it, or returns an empty string.
std::string_view take_trailing_year(std::string_view& text) {
  const char* const end = text.end();
  if (text.ends_with("年")) text.remove_suffix(std::string_view("年").size());
  take_suffix_while(text, [](char c) { return is_date_separator(c) || c == ' ' || c == ','; });
  const std::string_view word =
      take_suffix_while(text, [](char c) { return is_digit(c) || is_letter(c); });
  // In "app-2005" and "pid=2005", the number is an id.
  const bool is_id =
      !text.empty() && std::string_view("-_=:#.").find(text.back()) != std::string_view::npos;
  return is_year(word) && !is_id ? std::string_view(word.begin(), end) : std::string_view();
}

// Accepts "2005.11.09", "9/11/2005" and "20051109".
bool starts_with_full_date(std::string_view text) {
  const std::string_view first = take_digits(text, SIZE_MAX);
  if (first.size() == 8) {
    return is_year(first.substr(0, year_size)) && first.substr(4, 2) <= "12" &&
           first.substr(6) <= "31";
  }
  if (text.empty() || !is_date_separator(text[0])) return false;
  const std::string_view separator = text.substr(0, 1);
  text.remove_prefix(1);
  const size_t second_size = take_digits(text, 3).size();
  if (second_size == 0 || second_size > 2 || !consume_prefix(text, separator)) return false;
  const std::string_view third = take_digits(text, SIZE_MAX);
  return (is_year(first) && !third.empty() && third.size() <= 2) ||
         (first.size() <= 2 && is_year(third));
}

}  // namespace

std::string_view find_preceding_offset(std::string_view prefix) {
  constexpr size_t max_word_size = std::string_view("UTC+08:00").size();
  take_suffix_while(prefix, [](char c) { return c == ' ' || c == '[' || c == ']'; });
  if (prefix.empty() ||
      !(is_digit(prefix.back()) || prefix.ends_with('C') || prefix.ends_with('T')))
    return {};
  prefix.remove_prefix(prefix.size() - std::min(prefix.size(), max_word_size + 1));
  const std::string_view word =
      take_suffix_while(prefix, [](char c) { return c != ' ' && c != '['; });
  std::string_view remaining = word;
  if (consume_prefix(remaining, "UTC") || consume_prefix(remaining, "GMT")) {
    take_offset(remaining, 1);
  } else if (word.size() > 3 && (starts_with_certain_offset(word) || word.starts_with('+'))) {
    take_offset(remaining);
  }
  return remaining.empty() ? word : std::string_view();
}

std::string_view find_preceding_year(std::string_view prefix) {
  const std::string_view year = take_trailing_year(prefix);
  const bool is_attached = !year.ends_with(' ') && !year.ends_with(',');
  return is_attached || prefix.empty() || prefix == "[" ? year.substr(0, year_size)
                                                        : std::string_view();
}

bool states_year(std::string_view prefix) {
  size_t digit_count = 0;
  const auto ends_four_digits = [&](char c) {
    digit_count = is_digit(c) ? digit_count + 1 : 0;
    return digit_count == year_size;
  };
  if (std::ranges::none_of(prefix, ends_four_digits)) return false;
  if (std::string_view text = prefix; !take_trailing_year(text).empty()) return true;
  while (!prefix.empty()) {
    take_prefix_while(prefix, SIZE_MAX, [](char c) { return !is_digit(c); });
    if (starts_with_full_date(prefix)) return true;
    take_digits(prefix, SIZE_MAX);
  }
  return false;
}

[[gnu::noinline]] EventTime parse_in_stated_zone(std::string_view text, std::string_view zone,
                                                 TimestampParser& timestamp_parser) {
  const std::string joined = std::string(text).append(" ").append(zone);
  const auto result = timestamp_parser.parse_timestamp(joined, TimestampStyle::log);
  return result.text.size() == joined.size()
             ? EventTime::from_result(result)
             : EventTime::make_error(TimestampFields::unknown_zone_error);
}

}  // namespace runnel::ts_extract
