#include "common/template/time_escapes.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "common/time/calendar.hpp"

namespace runnel {

std::optional<int64_t> get_time_escape_resolution(char letter) {
  const auto is_any_letter = [letter](std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  if (is_any_letter("YymndejaAbBDF")) return seconds_per_day;
  if (is_any_letter("HkIlp")) return 3600;
  if (is_any_letter("M")) return 60;
  if (is_any_letter("SscTz")) return 1;
  return std::nullopt;
}

std::string format_time_escape(char letter, ZonedTime time) {
  namespace chrono = std::chrono;
  const int64_t local = time.instant + time.offset;
  const chrono::year_month_day date(to_calendar_day(local));
  const int year = static_cast<int>(date.year());
  const auto month = static_cast<unsigned>(date.month());
  const auto day = static_cast<unsigned>(date.day());
  const std::string_view month_name = month_names[month - 1];
  const std::string_view weekday =
      weekday_names[chrono::weekday(to_calendar_day(local)).c_encoding()];
  const int64_t hour = compute_floor_mod(local, seconds_per_day) / 3600;
  const int64_t hour12 = (hour + 11) % 12 + 1;
  const int64_t minute = compute_floor_mod(local, 3600) / 60;
  const int64_t second = compute_floor_mod(local, 60);
  const int64_t offset_minutes = std::abs(time.offset) / 60;
  const auto format_two_digits = [](int64_t value) { return fmt::format("{:02}", value); };

  // clang-format off
  switch (letter) {
    case 'Y': return fmt::format("{:04}", year);
    case 'y': return format_two_digits(year % 100);
    case 'm': return format_two_digits(month);
    case 'n': return std::to_string(month);
    case 'd': return format_two_digits(day);
    case 'e': return std::to_string(day);
    case 'j': return fmt::format("{:03}", (to_calendar_day(local) - chrono::sys_days(date.year() / 1 / 0)).count());
    case 'a': return std::string(weekday.substr(0, 3));
    case 'A': return std::string(weekday);
    case 'b': return std::string(month_name.substr(0, 3));
    case 'B': return std::string(month_name);
    case 'H': return format_two_digits(hour);
    case 'k': return std::to_string(hour);
    case 'I': return format_two_digits(hour12);
    case 'l': return std::to_string(hour12);
    case 'p': return hour < 12 ? "AM" : "PM";
    case 'M': return format_two_digits(minute);
    case 'S': return format_two_digits(second);
    case 's': return std::to_string(time.instant);
    case 'z': return fmt::format("{}{:02}{:02}", time.offset < 0 ? '-' : '+', offset_minutes / 60, offset_minutes % 60);
    case 'D': return fmt::format("{:02}/{:02}/{:02}", month, day, year % 100);
    case 'F': return fmt::format("{:04}-{:02}-{:02}", year, month, day);
    case 'T': return fmt::format("{:02}:{:02}:{:02}", hour, minute, second);
    case 'c': return fmt::format("{:.3} {:.3} {} {:02}:{:02}:{:02} {:04}", weekday, month_name, day, hour, minute, second, year);
    default: return {};
  }
  // clang-format on
}

}  // namespace runnel
