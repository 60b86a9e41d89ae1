// The fields of a parsed timestamp, and their conversion to epoch milliseconds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/result.hpp"
#include "common/time/calendar.hpp"
#include "common/time/time_trust.hpp"
#include "common/time/timestamp_suffix.hpp"
#include "common/time/zone.hpp"

namespace runnel {

enum class TimeField {
  literal,
  year,
  short_year,
  month,
  month_name,
  day,
  day_of_year,
  week,     // ISO 8601; the week and the weekday are used only if there is no month
  weekday,  // 1 is Monday
  weekday_name,
  era,
  hour,
  hour_from_1,  // 1 to 24
  hour12,
  am_pm,
  minute,
  second,
  fraction,
  zone,
  epoch,
};

// The default range of plausible times is from 1980 to one year ahead. A time outside it comes from
// a clock that was never set, or from misparsed text.
inline constexpr int64_t start_of_1980_millis = 315'532'800'000;
inline constexpr int64_t one_year_millis = 366 * seconds_per_day * 1000;

// A time with no year is at most this far ahead, which allows for a sender's fast clock.
inline constexpr int64_t max_guess_ahead_millis = 7 * seconds_per_day * 1000;

inline constexpr int64_t one_minute_millis = 60'000;

// Returns whether every time in the local minute of `millis` is in the same minute of UTC. That
// fails before 1980, when some offsets were not whole minutes, and for a guessed year in the minute
// that is a week after `now_millis`, where the year depends on the seconds.
constexpr bool can_cache_minute(int64_t millis, TimeTrust trust, int64_t now_millis) {
  constexpr int64_t minutes_per_day = seconds_per_day / 60;
  const int64_t minutes_ahead = millis / one_minute_millis - now_millis / one_minute_millis;
  return millis >= start_of_1980_millis &&
         (trust != TimeTrust::guess || minutes_ahead == 0 || minutes_ahead % minutes_per_day != 0);
}

// Converts the `digits` after a decimal point to milliseconds, truncating.
constexpr int64_t parse_fraction_millis(std::string_view digits) {
  int64_t millis = 0;
  for (size_t i = 0; i < 3; ++i) millis = millis * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  return millis;
}

class TimestampFields {
 public:
  // `text` must match the syntax of `field`. The text of a zone or a weekday name is not copied.
  void set_field(TimeField field, std::string_view text);

  // Sets the fields that `suffix` states. AM or PM is ignored after an hour above 12.
  void apply_suffix(const TimestampSuffix& suffix);

  bool has_year() const { return year_ || short_year_ || epoch_; }
  std::string_view get_zone() const { return zone_; }
  TimeTrust get_trust() const {
    if (!has_year()) return TimeTrust::guess;
    return epoch_ || !zone_.empty() ? TimeTrust::offset : TimeTrust::year;
  }

  static constexpr std::string_view unknown_zone_error =
      "the zone is unknown or ambiguous; name it with --tz";
  static constexpr std::string_view weekday_mismatch_error =
      "the time has no year, and its weekday contradicts the guessed year; give --now";

  // `zone` applies if the fields have no zone. A missing year is the latest that puts the time at
  // most a week after `now_millis`, and a two-digit year is the one nearest to `now_millis`. Dates
  // are not normalized: 31 April is an error, and so is a weekday that contradicts a guessed year.
  TimeResult to_epoch_millis(Zone& zone, int64_t now_millis) const;

 private:
  static constexpr int16_t no_month = -1;

  std::optional<int64_t> compute_epoch_day(int64_t year) const;
  std::optional<int64_t> compute_local_time(int64_t year) const;
  TimeResult convert_local_time(int64_t local, Zone& zone) const;
  TimeResult convert_with_guessed_year(Zone& zone, int64_t now_millis) const;

  // The members are narrow because this object is initialized for each line, and above 80 bytes the
  // compiler does that with a slow instruction.
  std::string_view weekday_name_;
  std::string_view zone_;
  std::optional<int64_t> epoch_;
  std::optional<int16_t> year_;
  std::optional<int16_t> short_year_;
  std::optional<int16_t> day_of_year_;
  int16_t week_ = 0;
  int16_t weekday_ = 0;
  int16_t month_ = no_month;
  int16_t day_ = 1;
  int16_t hour_ = 0;
  int16_t minute_ = 0;
  int16_t second_ = 0;
  int16_t millis_ = 0;
  bool has_week_ = false;
  bool is_12_hour_ = false;
  bool is_pm_ = false;
};

}  // namespace runnel
