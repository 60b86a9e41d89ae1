#include "tools/ts-extract/prefix_timestamp.hpp"

#include <algorithm>

#include "common/time/timestamp_fields.hpp"
#include "common/time/timestamp_tokens.hpp"
#include "tools/ts-extract/keyed_timestamp.hpp"
#include "tools/ts-extract/logger_prefix.hpp"
#include "tools/ts-extract/stated_context.hpp"
#include "tools/ts-extract/time_keys.hpp"

namespace runnel::ts_extract {
namespace {

// Returns the size of a syslog priority like "<14>" at the start of `line`, or 0.
size_t get_priority_size(std::string_view line) {
  std::string_view remaining = line;
  return consume_prefix(remaining, "<") && !take_digits(remaining, 3).empty() &&
                 consume_prefix(remaining, ">")
             ? line.size() - remaining.size()
             : 0;
}

// A prefilter that rejects most words at less cost than TimestampParser.
bool can_start_timestamp(std::string_view text) {
  if (is_letter(text[0]))
    return text.size() > 11 && text[0] <= 'Z' && (is_digit(text[1]) || is_letter(text[2]));
  const size_t digits = take_digits(text, 15).size();
  if (digits == 8 || digits == 14) return true;
  return (digits <= 2 || digits == 4) && text.size() > 7 &&
         (text[0] == '-' || text[0] == '/' || text[0] == '.' || text[0] == ' ' || text[0] == ':' ||
          !is_ascii(text[0]));
}

// Returns the size of the word or single byte at the start of `text`. A word
// includes all parts of an IP address or a date, so that parsing never starts in the middle of one.
size_t get_token_size(std::string_view text) {
  if (!is_word_character(text[0])) return 1;
  const auto is_digit_separator = [&](size_t offset) {
    return (text[offset] == '-' || text[offset] == '/') && is_digit(text[offset - 1]) &&
           offset + 1 < text.size() && is_digit(text[offset + 1]);
  };
  size_t size = 1;
  while (size < text.size() &&
         (is_word_character(text[size]) || text[size] == '.' || is_digit_separator(size)))
    ++size;
  return size;
}

struct TimestampMatch {
  size_t offset = 0;
  TimestampParser::ParseResult result;
};

[[gnu::noinline, gnu::flatten]] TimestampMatch find_later_timestamp(
    std::string_view text, size_t search_limit, TimestampParser& timestamp_parser) {
  const std::string_view head = text.substr(0, search_limit);
  for (size_t offset = 0; offset < head.size();) {
    offset += get_token_size({head.begin() + offset, head.end()});
    while (offset < head.size() && !is_word_character(head[offset])) ++offset;
    const std::string_view remaining(text.begin() + offset, text.end());
    if (offset == head.size() || !can_start_timestamp(remaining)) continue;
    if (const auto result = timestamp_parser.parse_timestamp(remaining, TimestampStyle::log);
        !result.text.empty())
      return {offset, result};
  }
  return {};
}

// Applies what `prefix` states to the timestamp `result` after it, which has no offset or no year.
[[gnu::noinline, gnu::flatten]] EventTime reconcile_with_prefix(
    std::string_view prefix, const TimestampParser::ParseResult& result,
    TimestampParser& timestamp_parser, EpochUnit unit) {
  const EventTime time = EventTime::from_result(result);
  const bool is_guess = time.trust == TimeTrust::guess;
  bool has_year = is_guess && states_year(prefix);
  for (std::string_view remaining = prefix; !remaining.empty();) {
    if (!is_word_character(remaining[0])) {
      remaining.remove_prefix(1);
      continue;
    }
    const std::string_view word = is_digit(remaining[0]) ? take_epoch_word(remaining) : "";
    if (word.empty()) {
      const bool is_word_start =
          remaining.begin() == prefix.begin() || *(remaining.begin() - 1) == ' ';
      has_year |=
          is_guess && is_word_start && starts_with_year(remaining) && remaining.substr(4, 1) == " ";
      remaining.remove_prefix(get_token_size(remaining));
    } else if (const auto millis = parse_epoch(word, unit);
               millis && *millis <= timestamp_parser.get_current_time() + one_year_millis) {
      if (is_same_clock_reading({*millis}, time)) return {*millis};
      has_year |= is_guess;
    }
  }
  if (has_year) return EventTime::make_error(year_apart_error);
  const std::string_view offset = find_preceding_offset(prefix);
  return offset.empty() ? time : parse_in_stated_zone(result.text, offset, timestamp_parser);
}

// `remaining` follows the timestamp of a BSD syslog header. Returns the time at the start of the
// message, which follows a host and an optional tag.
std::optional<EventTime> find_message_timestamp(std::string_view remaining,
                                                TimestampParser& timestamp_parser, EpochUnit unit) {
  if (!consume_prefix(remaining, " ")) return std::nullopt;
  const size_t host_end = remaining.find(' ');
  if (host_end == std::string_view::npos) return std::nullopt;
  remaining.remove_prefix(host_end + 1);
  if (const size_t tag_end = remaining.find(' ');
      tag_end != std::string_view::npos && tag_end > 0 && remaining[tag_end - 1] == ':')
    remaining.remove_prefix(tag_end + 1);
  if (!remaining.empty() && remaining[0] >= 'a') {
    // Other words in lower case start prose. "date" and "time" are the longest keys that lead.
    const size_t key_size = remaining.substr(0, std::string_view("time=").size()).rfind('=');
    if (key_size == std::string_view::npos ||
        get_time_key_rank(remaining.substr(0, key_size)) == no_time_key)
      return std::nullopt;
    return find_keyed_timestamp(remaining, timestamp_parser, unit);
  }
  consume_prefix(remaining, "[");
  if (remaining.empty() || !is_word_character(remaining[0]) || !can_start_timestamp(remaining))
    return std::nullopt;
  const auto result = timestamp_parser.parse_timestamp(remaining, TimestampStyle::log);
  return result.text.empty() ? std::nullopt : std::optional(EventTime::from_result(result));
}

bool ends_with_equals_sign(std::string_view prefix) {
  return prefix.ends_with('=') || prefix.ends_with("=\"") || prefix.ends_with("='");
}

std::optional<EventTime> parse_leading_epoch(std::string_view text, EpochUnit unit) {
  const std::string_view word = take_epoch_word(text);
  const auto millis = word.empty() ? std::nullopt : parse_epoch(word, unit);
  return millis ? std::optional(EventTime{*millis}) : std::nullopt;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] EventTime find_prefix_timestamp(std::string_view line,
                                                                TimestampParser& timestamp_parser,
                                                                EpochUnit unit) {
  // If a timestamp directly follows an epoch number, the number may be an id.
  constexpr size_t epoch_search_limit = 22;
  line.remove_prefix(get_priority_size(line));
  std::optional<EventTime> leading_epoch;
  const size_t start = line.starts_with('[') ? 1 : 0;
  TimestampMatch match{start,
                       timestamp_parser.parse_timestamp(line.substr(start), TimestampStyle::log)};
  if (match.result.text.empty()) {
    leading_epoch = parse_leading_epoch(line, unit);
    match = find_later_timestamp(line, leading_epoch ? epoch_search_limit : max_prefix_size,
                                 timestamp_parser);
  }
  const auto& [offset, result] = match;
  const std::string_view prefix(line.data(), offset);
  const bool starts_line = offset == start;
  if (!result.text.empty() &&
      (starts_line || (!ends_with_equals_sign(prefix) && is_logger_prefix(prefix)))) {
    if (!result.time || result.trust == TimeTrust::offset) return EventTime::from_result(result);
    const EventTime time = starts_line
                               ? EventTime::from_result(result)
                               : reconcile_with_prefix(prefix, result, timestamp_parser, unit);
    if (!time || time.trust != TimeTrust::guess) return time;
    const auto message_time =
        find_message_timestamp(line.substr(offset + result.text.size()), timestamp_parser, unit);
    return message_time && *message_time && message_time->trust > time.trust &&
                   is_same_clock_reading(*message_time, time)
               ? *message_time
               : time;
  }
  if (leading_epoch) return *leading_epoch;
  if (line.starts_with('[')) {
    if (const auto time = parse_leading_epoch(line.substr(1), unit)) return *time;
  }
  return find_keyed_timestamp(line, timestamp_parser, unit)
      .value_or(EventTime::make_error(no_prefix_timestamp_error));
}

bool has_word_before_timestamp(std::string_view line, TimestampParser& timestamp_parser,
                               EpochUnit unit) {
  if (!timestamp_parser.parse_timestamp(line, TimestampStyle::log).text.empty() ||
      parse_leading_epoch(line.substr(line.starts_with('[') ? 1 : 0), unit))
    return false;
  const auto [offset, result] = find_later_timestamp(line, max_prefix_size, timestamp_parser);
  std::string_view prefix = line.substr(0, result.text.empty() ? max_prefix_size : offset);
  prefix = prefix.substr(0, prefix.find_first_of("={"));
  if (prefix.substr(std::min(prefix.find(' '), prefix.size())).starts_with(" - ")) return false;
  for (size_t end = prefix.find(' '); end != std::string_view::npos; end = prefix.find(' ')) {
    if (is_plain_word(prefix.substr(0, end))) return true;
    prefix.remove_prefix(end + 1);
  }
  return false;
}

}  // namespace runnel::ts_extract
