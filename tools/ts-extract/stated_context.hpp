// Finds a year or a zone that a line states apart from its timestamp: before it, or under a key.
// common/time/timestamp_suffix.hpp handles what follows the timestamp.
#pragma once

#include <string_view>

#include "tools/ts-extract/event_time.hpp"

namespace runnel::ts_extract {

inline constexpr std::string_view year_apart_error =
    "the time has no year, but one is stated before it; see --format";

// Returns the offset, like "+0800" or "UTC", that is the last word of `prefix`, or an empty string.
std::string_view find_preceding_offset(std::string_view prefix);

// Returns the year at the end of `prefix` if it can only be part of the date after it, as in
// "2005-" or a `prefix` of just "2005 ". Otherwise returns an empty string.
std::string_view find_preceding_year(std::string_view prefix);

// Returns whether `prefix` has a date with a year, or ends in a number that may be a year.
bool states_year(std::string_view prefix);

// Parses the timestamp `text` in `zone`, which may be any text that a key like "tz" had.
EventTime parse_in_stated_zone(std::string_view text, std::string_view zone,
                               TimestampParser& timestamp_parser);

}  // namespace runnel::ts_extract
