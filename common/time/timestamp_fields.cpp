#include "common/time/timestamp_fields.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/time/calendar.hpp"

namespace runnel {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view no_such_time_error = "no such date or time";

int64_t compute_year(int64_t epoch_millis) {
  return static_cast<int>(
      chrono::year_month_day(to_calendar_day(divide_floor(epoch_millis, 1000))).year());
}

constexpr uint32_t make_month_key(std::string_view name) {
  return uint32_t(name[0] & 0xFF) << 16 | uint32_t(name[1] & 0xFF) << 8 | uint32_t(name[2] & 0xFF) |
         0x202020;
}

// Returns the month number of `name`, which is English, or Chinese as in "6月" or "六月".
int64_t parse_month_name(std::string_view name) {
  static constexpr auto keys = [] {
    std::array<uint32_t, month_names.size()> month_keys{};
    std::ranges::transform(month_names, month_keys.begin(), make_month_key);
    return month_keys;
  }();
  if (is_letter(name.front()))
    return std::ranges::find(keys, make_month_key(name)) - keys.begin() + 1;
  if (is_digit(name.front())) return parse_digits(take_digits(name, 2));
  return std::ranges::find(chinese_month_names, name) - chinese_month_names.begin() + 1;
}

bool is_pm_word(std::string_view word) {
  return (word.front() | 0x20) == 'p' || word == "下午" || word == "午後" || word == "오후";
}

// Returns 0 for Sunday to 6 for Saturday, or nullopt if `name` is neither English nor Chinese.
std::optional<int64_t> parse_weekday_name(std::string_view name) {
  for (size_t day = 0; day < weekday_names.size(); ++day) {
    if (equals_ignoring_case(name.substr(0, 3), weekday_names[day].substr(0, 3)) ||
        name.ends_with(chinese_weekdays[day]))
      return static_cast<int64_t>(day);
  }
  // 星期天 is another name for Sunday.
  return name.ends_with("天") ? std::optional<int64_t>(0) : std::nullopt;
}

[[gnu::noinline]] bool contradicts_weekday(int64_t local_seconds, std::string_view weekday_name) {
  const auto weekday = parse_weekday_name(weekday_name);
  return weekday &&
         std::cmp_not_equal(*weekday, chrono::weekday(to_calendar_day(local_seconds)).c_encoding());
}

}  // namespace

void TimestampFields::set_field(TimeField field, std::string_view text) {
  // These fields have at most four digits.
  const auto to_int16 = [](int64_t value) { return static_cast<int16_t>(value); };
  // clang-format off
  switch (field) {
    case TimeField::year: year_ = to_int16(parse_digits(text)); break;
    case TimeField::short_year: short_year_ = to_int16(parse_digits(text)); break;
    case TimeField::month: month_ = to_int16(parse_digits(text)); break;
    case TimeField::month_name: month_ = to_int16(parse_month_name(text)); break;
    case TimeField::day: day_ = to_int16(parse_digits(text)); break;
    case TimeField::day_of_year: day_of_year_ = to_int16(parse_digits(text)); break;
    case TimeField::hour: hour_ = to_int16(parse_digits(text)); break;
    case TimeField::hour_from_1: hour_ = to_int16(text == "24" ? 0 : parse_digits(text)); break;
    case TimeField::hour12: hour_ = to_int16(parse_digits(text)); is_12_hour_ = true; break;
    case TimeField::am_pm: is_pm_ = is_pm_word(text); break;
    case TimeField::minute: minute_ = to_int16(parse_digits(text)); break;
    case TimeField::second: second_ = to_int16(parse_digits(text)); break;
    case TimeField::epoch: epoch_ = parse_digits(text); break;
    case TimeField::zone: zone_ = text; break;
    case TimeField::fraction: millis_ = to_int16(parse_fraction_millis(text)); break;
    case TimeField::week: week_ = to_int16(parse_digits(text)); has_week_ = true; break;
    case TimeField::weekday: weekday_ = to_int16(parse_digits(text)); break;
    case TimeField::weekday_name: weekday_name_ = text; break;
    case TimeField::literal: case TimeField::era: break;
  }
  // clang-format on
}

void TimestampFields::apply_suffix(const TimestampSuffix& suffix) {
  if (!suffix.am_pm.empty() && !is_12_hour_ && hour_ <= 12) {
    is_12_hour_ = true;
    set_field(TimeField::am_pm, suffix.am_pm);
  }
  if (!suffix.year.empty()) set_field(TimeField::year, suffix.year);
  if (!suffix.zone.empty()) zone_ = suffix.zone;
}

// Returns the date in `year` as days since 1970-01-01, or nullopt if it does not exist.
std::optional<int64_t> TimestampFields::compute_epoch_day(int64_t year) const {
  const chrono::year calendar_year(static_cast<int>(year));
  const auto to_epoch_day = [](chrono::sys_days day) { return day.time_since_epoch().count(); };
  if (month_ != no_month) {
    const chrono::year_month_day date(calendar_year, chrono::month(static_cast<unsigned>(month_)),
                                      chrono::day(static_cast<unsigned>(day_)));
    return date.ok() ? std::optional<int64_t>(to_epoch_day(date)) : std::nullopt;
  }
  const int64_t first_day = to_epoch_day(calendar_year / 1 / 1);
  const auto require_in_year = [&](int64_t day, int64_t result) {
    return day >= first_day && day < first_day + (calendar_year.is_leap() ? 366 : 365)
               ? std::optional(result)
               : std::nullopt;
  };
  if (!has_week_ || day_of_year_)
    return require_in_year(first_day + day_of_year_.value_or(0) - 1,
                           first_day + day_of_year_.value_or(0) - 1);
  // An ISO 8601 week belongs to the year that contains its Thursday.
  const int64_t thursday =
      to_epoch_day(calendar_year / 1 / chrono::Thursday[1]) + 7 * (int64_t{week_} - 1);
  const int64_t weekday = weekday_name_.empty()
                              ? weekday_
                              : (parse_weekday_name(weekday_name_).value_or(0) + 6) % 7 + 1;
  return weekday >= 1 && weekday <= 7 ? require_in_year(thursday, thursday + weekday - 4)
                                      : std::nullopt;
}

std::optional<int64_t> TimestampFields::compute_local_time(int64_t year) const {
  const auto days = compute_epoch_day(year);
  if (!days || hour_ > (is_12_hour_ ? 12 : 23) || minute_ > 59 || second_ > 60) return std::nullopt;
  const int64_t hour = is_12_hour_ ? hour_ % 12 + (is_pm_ ? 12 : 0) : hour_;
  // A leap second is clamped to :59, so that it does not move to the next minute or day.
  return *days * seconds_per_day + hour * 3600 + int64_t{minute_} * 60 +
         std::min<int64_t>(second_, 59);
}

TimeResult TimestampFields::convert_local_time(int64_t local, Zone& zone) const {
  const auto instant =
      zone_.empty() ? zone.to_instant(local) : to_instant_in_named_zone(local, zone_, zone);
  return instant ? TimeResult{*instant * 1000 + millis_}
                 : TimeResult::make_error(unknown_zone_error);
}

TimeResult TimestampFields::convert_with_guessed_year(Zone& zone, int64_t now_millis) const {
  constexpr int64_t max_leap_year_gap = 8;
  const int64_t limit = now_millis + max_guess_ahead_millis;
  // No local time is a whole day ahead of UTC.
  const int64_t local_limit = limit + seconds_per_day * 1000;
  const int64_t last_year = compute_year(local_limit);
  for (int64_t year = last_year; year >= last_year - max_leap_year_gap; --year) {
    const auto local = compute_local_time(year);
    if (!local || *local * 1000 > local_limit) continue;
    const TimeResult time = convert_local_time(*local, zone);
    if (time && time.value > limit) continue;
    if (time && !weekday_name_.empty() && contradicts_weekday(*local, weekday_name_))
      return TimeResult::make_error(weekday_mismatch_error);
    return time.copy_result();
  }
  return TimeResult::make_error(no_such_time_error);
}

TimeResult TimestampFields::to_epoch_millis(Zone& zone, int64_t now_millis) const {
  if (epoch_) return {*epoch_ * 1000 + millis_};
  if (!has_year()) return convert_with_guessed_year(zone, now_millis);
  int64_t year = year_.value_or(0);
  if (!year_) {
    const int64_t first_year = compute_year(now_millis) - 50;
    year = first_year + compute_floor_mod(short_year_.value_or(0) - first_year, 100);
  }
  const auto local = compute_local_time(year);
  return local ? convert_local_time(*local, zone) : TimeResult::make_error(no_such_time_error);
}

}  // namespace runnel
