// Detects the timestamp that the logger wrote in a line's prefix, as opposed to one in the message.
// That is the first timestamp in the line, if the text before it is a logger's prefix, or else an
// epoch number at the start of the line, or a time under a key.
//
// A timestamp with no offset yields to an epoch number before it that is the same instant. One with
// no year also yields to the same time at the start of a syslog message, and is a miss if the text
// before it states a year.
#pragma once

#include <string_view>

#include "tools/ts-extract/epoch.hpp"
#include "tools/ts-extract/event_time.hpp"

namespace runnel::ts_extract {

inline constexpr std::string_view no_prefix_timestamp_error =
    "no time at the start of the line; see --format, --regex and --json";

EventTime find_prefix_timestamp(std::string_view line, TimestampParser& timestamp_parser,
                                EpochUnit unit);

// Returns whether a plain word precedes the first timestamp, key or JSON object of `line`. The host
// and user of an access log, as in "localhost - ann [TIME]", do not count.
bool has_word_before_timestamp(std::string_view line, TimestampParser& timestamp_parser,
                               EpochUnit unit);

}  // namespace runnel::ts_extract
