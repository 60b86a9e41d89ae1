// Finds the event time in key=value pairs. The first of `time_keys` must follow a logger's prefix.
// The pairs after it, up to the first plain word, may then supply a zone or a more trusted time:
//
//   level=info ts=2026-06-15T08:00:00Z
//   date=2026-06-15 time=08:00:00 devname="fw1" eventtime=1781481600 tz="+0800"
//   type=SYSCALL msg=audit(1781481600.000:7):
#pragma once

#include <optional>
#include <string_view>

#include "tools/ts-extract/epoch.hpp"
#include "tools/ts-extract/event_time.hpp"

namespace runnel::ts_extract {

// Returns nullopt if no key of `line` has a time.
std::optional<EventTime> find_keyed_timestamp(std::string_view line,
                                              TimestampParser& timestamp_parser, EpochUnit unit);

}  // namespace runnel::ts_extract
