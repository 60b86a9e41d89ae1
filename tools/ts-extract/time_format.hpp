// Finds a timestamp with a given format anywhere in a text. The format is compiled to a regex with
// one group for each field. Only the first match is used: if it is not a valid date, the result is
// an error, so that a record never takes its time from a date later in its message.
//
// A year or zone that stands beside the match is applied even if the format omits it.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "common/regex/regex.hpp"
#include "tools/ts-extract/event_time.hpp"
#include "tools/ts-extract/pattern.hpp"

namespace runnel::ts_extract {

class TimeFormat {
 public:
  // Throws UsageError if `pattern` is invalid. With `has_locale`, any word is accepted as a weekday
  // that does not determine the date.
  explicit TimeFormat(std::string_view pattern, bool has_locale = false);

  // Matches an entire text in ISO 8601: a date with an optional time, fraction and offset.
  static TimeFormat make_iso8601();

  // Returns nullopt if no part of `text` matches the format.
  std::optional<EventTime> find_time(std::string_view text, Zone& zone, int64_t now_millis);

  // Returns the text that the latest find_time() matched.
  std::string_view get_match() const { return regex_.get_group(0); }

  // Returns whether the format itself matches a terminal's escape sequences.
  bool has_escape_byte() const { return layout_.has_escape_byte; }

 private:
  struct Layout {
    std::string regex;
    std::vector<TimeField> groups;
    bool has_year = false;
    bool has_hour = false;
    bool has_escape_byte = false;
    // The time of day has no colon or fraction, as in a file name, so "-01" after it is a counter.
    bool is_like_file_name = false;
    size_t seconds_group = 0;  // nonzero if the minute can be cached; only a fraction follows it
  };

  explicit TimeFormat(Layout layout) : regex_(layout.regex), layout_(std::move(layout)) {}
  static Layout compile_tokens(const std::vector<Token>& tokens, bool has_locale);

  EventTime convert_match(std::string_view before, std::string_view after,
                          std::string_view before_seconds, Zone& zone, int64_t now_millis);
  std::string_view skip_unread_fields(std::string_view after) const;
  std::string_view apply_adjacent_text(std::string_view before, std::string_view after,
                                       const Zone& zone, TimestampFields& fields) const;

  Regex regex_;
  Layout layout_;
  // Most times differ from the previous one only in their seconds.
  struct {
    std::string before_seconds;  // empty if no minute is cached
    int64_t millis = 0;
    int64_t now_millis = 0;  // determines a missing year
  } cached_minute_;
};

}  // namespace runnel::ts_extract
