// The Gregorian calendar. A *local time* is the seconds since 1970-01-01 00:00:00 on a wall clock.
// An *instant* is the seconds since that time in UTC.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace runnel {

inline constexpr int64_t seconds_per_day = 86'400;

// The first three letters of each name are its short form.
inline constexpr std::array<std::string_view, 12> month_names{
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> weekday_names{
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};

inline constexpr std::array<std::string_view, 12> chinese_month_names{
    "一月", "二月", "三月", "四月", "五月",   "六月",
    "七月", "八月", "九月", "十月", "十一月", "十二月"};
// Each is a suffix of 星期 or 周. Sunday is first.
inline constexpr std::array<std::string_view, 7> chinese_weekdays{"日", "一", "二", "三",
                                                                  "四", "五", "六"};

// Rounds toward negative infinity, which times before 1970 need. `divisor` must be positive.
constexpr int64_t divide_floor(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t compute_floor_mod(int64_t value, int64_t divisor) {
  return value - divide_floor(value, divisor) * divisor;
}

constexpr std::chrono::sys_days to_calendar_day(int64_t local) {
  return std::chrono::sys_days(std::chrono::days(divide_floor(local, seconds_per_day)));
}

// Accepts the years 1 to 9999, less one day at each end as a margin for the UTC offset.
constexpr bool is_calendar_time(int64_t epoch_millis) {
  return epoch_millis >= -62'135'510'400'000 && epoch_millis < 253'402'214'400'000;
}

}  // namespace runnel
