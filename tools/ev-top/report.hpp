// The report that ev-top prints when it exits.
#pragma once

#include <cstddef>

#include "tools/ev-top/ranking.hpp"

namespace runnel::ev_top {

// Both formats list the first `max_rows` groups, followed by the sum of the remaining groups.

// Returns a table with each group's most frequent error and a sample body below its row.
// `second` is on the clock of GroupAggregator::add_record().
std::string format_text_report(const GroupAggregator& aggregator, SortKey sort_key, size_t max_rows,
                               int64_t second, size_t max_width = SIZE_MAX);

// Returns one JSON object per line for each group.
std::string format_json_report(const GroupAggregator& aggregator, SortKey sort_key,
                               size_t max_rows);

}  // namespace runnel::ev_top
