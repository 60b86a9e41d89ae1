// Parses a timestamp at the start of a text, in any of the formats that are common in logs:
//
//   2026-06-15T08:00:00.123+08:00   also with / . : or 年月日, and a space for the T
//   Jun 15 08:00:00                 with a year before the month, before the time or after it
//   15/Jun/2026:08:00:00 +0800      also with - or spaces
//   06/15/2026 8:00:00 AM           only if one order of day and month is possible
//   20260615T080000, I0615 08:00:00 (glog)
//
// A weekday may come first, and timestamp_suffix.hpp describes what may come last. The parser uses
// no regex, since a regex search costs several times as much. Most timestamps differ from the
// previous one only in their seconds, so the latest minute is cached, and then only the seconds are
// parsed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.hpp"
#include "common/time/time_trust.hpp"
#include "common/time/timestamp_suffix.hpp"
#include "common/time/zone.hpp"

namespace runnel {

class TimestampParser {
 public:
  using Style = TimestampStyle;

  static constexpr std::string_view ambiguous_order_error =
      "the order of day and month is ambiguous; give --format";

  struct ParseResult {
    std::string_view text;  // the matched text; empty if there is no timestamp
    TimeResult time;
    TimeTrust trust = TimeTrust::guess;
  };

  // `zone` applies to timestamps that have none. Throws UsageError if it is unknown.
  explicit TimestampParser(const std::string& zone) : zone_(zone) {}
  // The current time determines a missing year, so the cached minute expires as it advances.
  void set_current_time(int64_t millis) {
    constexpr int minute_shift = 16;  // 2^16 ms is about one minute
    if (millis >> minute_shift != now_ >> minute_shift) cached_minute_.before_seconds.clear();
    now_ = millis;
  }
  int64_t get_current_time() const { return now_; }

  // Parses the timestamp at the start of `text`.
  ParseResult parse_timestamp(std::string_view text, Style style) {
    ParseResult result =
        style == cached_minute_.style ? parse_in_cached_minute(text) : ParseResult();
    if (result.text.empty()) result = scan_text(text, style);
    return result;
  }

 private:
  class Scanner;

  ParseResult scan_text(std::string_view text, Style style);
  ParseResult parse_in_cached_minute(std::string_view text) const;

  Zone zone_;
  int64_t now_ = 0;
  struct {
    std::string before_seconds;  // empty if no minute is cached
    std::string after_seconds;
    int64_t millis = 0;
    Style style = Style::iso;
    bool accepts_year = false;  // no year precedes the seconds
    TimeTrust trust = TimeTrust::guess;
  } cached_minute_;
};

}  // namespace runnel
