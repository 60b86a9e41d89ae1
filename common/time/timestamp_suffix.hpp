// The *suffix* of a timestamp is what follows its time of day: AM or PM, a zone and a year. A time
// is used whole or not at all, so text there that can only be a zone is either applied or reported
// as an error. It is never ignored.
#pragma once

#include <string_view>

#include "common/base/text.hpp"
#include "common/time/zone.hpp"

namespace runnel {

enum class TimestampStyle {
  iso,     // year first; no words after the time and its attached offset
  syslog,  // seconds are required, and are followed by a space, a colon or the end
  cisco,   // like syslog, and any upper-case word before a colon is a zone
  log,
};

// Describes the part of the timestamp that precedes the suffix.
struct SuffixContext {
  TimestampStyle style = TimestampStyle::log;
  bool accepts_year = false;
  bool has_microseconds = false;
  std::string_view zone;  // empty if none has been stated
};

struct TimestampSuffix {
  size_t size = 0;
  std::string_view am_pm;
  std::string_view year;
  std::string_view zone;  // the zone that applies, which may be that of the context
  bool has_unclear_offset = false;
  bool depends_on_context = false;  // the same text may be parsed differently in another line
};

inline constexpr std::string_view unclear_offset_error =
    "the offset after the time is invalid, ambiguous or contradictory; select the time with "
    "--regex";

// Returns whether a timestamp in `style` may end before `remaining`.
inline bool is_word_end(std::string_view remaining, TimestampStyle style) {
  if (remaining.empty()) return true;
  return style == TimestampStyle::log ? !is_letter(remaining[0]) && !is_digit(remaining[0])
                                      : remaining[0] == ' ' || remaining[0] == ':';
}

// A prefilter for scan_timestamp_suffix(). If it returns false, `text` starts with no suffix.
bool may_start_suffix(std::string_view text, bool accepts_year);

// Parses the suffix at the start of `text`. `default_zone` supplies further abbreviations.
TimestampSuffix scan_timestamp_suffix(std::string_view text, const SuffixContext& context,
                                      const Zone& default_zone);

}  // namespace runnel
