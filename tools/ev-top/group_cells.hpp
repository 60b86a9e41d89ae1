// Formats the parts of a group that the report and the live view show as text.
#pragma once

#include <string>

#include "common/aggregation/group_aggregator.hpp"
#include "common/display/cell_format.hpp"

namespace runnel::ev_top {

std::string format_sample(const ErrorSummary& error_summary);

// Returns how long before `second` the last record of `group` was read.
std::string format_last_seen(const RecordGroup& group, int64_t second);

// Returns one bar for each of the `width` seconds before `second`, scaled to the largest count.
std::string render_sparkline(const RateWindow& rate_window, int64_t second, size_t width);

}  // namespace runnel::ev_top
