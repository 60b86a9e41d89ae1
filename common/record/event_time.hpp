// Reads the `timestamp` header of a record.
#pragma once

#include <optional>

#include "common/base/text.hpp"
#include "common/record/record.hpp"
#include "common/time/calendar.hpp"

namespace runnel {

// Returns nullopt unless `text` is epoch milliseconds in the years 1 to 9999.
inline std::optional<int64_t> parse_event_time(std::string_view text) {
  if (const auto millis = parse_thirteen_digits(text)) return millis;
  const auto millis = parse_integer<int64_t>(text);
  return millis && is_calendar_time(*millis) ? millis : std::nullopt;
}

// Returns nullopt if the `timestamp` header is missing or invalid.
inline std::optional<int64_t> find_event_time(const Record& record) {
  return parse_event_time(record.find_header(header::timestamp).value_or(""));
}

}  // namespace runnel
