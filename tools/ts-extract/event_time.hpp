// The result of looking for a time in an event: the time and how far it is trusted, or the reason
// for a *miss*.
#pragma once

#include <absl/time/civil_time.h>

#include <cstdlib>
#include <string_view>

#include "common/time/calendar.hpp"
#include "common/time/timestamp_parser.hpp"

namespace runnel::ts_extract {

// The reason for a miss must start with one of `miss_reason_prefixes` in timestamp_updater.cpp.
struct EventTime {
  int64_t value = 0;       // epoch milliseconds
  std::string_view error;  // empty on success; the text must outlive the record
  TimeTrust trust = TimeTrust::offset;

  static EventTime make_error(std::string_view reason) { return {.error = reason}; }
  static EventTime from_result(const TimeResult& time, TimeTrust trust) {
    return time ? EventTime{.value = time.value, .trust = trust} : make_error(time.error);
  }
  static EventTime from_result(const TimestampParser::ParseResult& result) {
    return from_result(result.time, result.trust);
  }
  explicit operator bool() const { return error.empty(); }
};

// Returns whether `first` and `second` can be one instant, read with different default zones or,
// if either has a guessed year, with different years.
inline bool can_be_same_instant(const EventTime& first, const EventTime& second) {
  constexpr int64_t day_millis = seconds_per_day * 1000;
  constexpr int64_t max_zone_difference = int64_t{26} * 3'600'000;
  constexpr int64_t mean_year_millis = day_millis * 1461 / 4;
  const int64_t difference = std::abs(first.value - second.value);
  if (first.trust != TimeTrust::guess && second.trust != TimeTrust::guess)
    return difference <= max_zone_difference;
  const int64_t remainder = difference % mean_year_millis;
  return std::min(remainder, mean_year_millis - remainder) <= max_zone_difference + day_millis;
}

// A stricter test, for a time that may be any date in a message: `stated` repeats `time`, and adds
// its year or its zone. Zones differ by a whole number of quarter hours.
inline bool is_same_clock_reading(const EventTime& stated, const EventTime& time) {
  constexpr int64_t tolerance_seconds = 5;
  constexpr int64_t quarter_hour_seconds = 900;
  const auto to_civil_time = [](const EventTime& event_time) {
    return absl::CivilSecond() + divide_floor(event_time.value, 1000);
  };
  const absl::CivilSecond stated_time = to_civil_time(stated);
  const absl::CivilSecond civil_time = to_civil_time(time);
  int64_t difference = std::abs(stated_time - civil_time);
  for (int64_t year = stated_time.year() - 1;
       time.trust == TimeTrust::guess && year <= stated_time.year() + 1; ++year) {
    const absl::CivilSecond moved_time(year, civil_time.month(), civil_time.day(),
                                       civil_time.hour(), civil_time.minute(), civil_time.second());
    difference = std::min<int64_t>(difference, std::abs(stated_time - moved_time));
  }
  const int64_t max_zone_seconds = stated.trust == TimeTrust::offset ? 14 * 3600 : 0;
  return difference <= max_zone_seconds + tolerance_seconds &&
         (difference + tolerance_seconds) % quarter_hour_seconds <= 2 * tolerance_seconds;
}

}  // namespace runnel::ts_extract
