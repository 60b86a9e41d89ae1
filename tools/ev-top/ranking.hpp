// Sorts the groups, and lays out the table columns that the report and the live view share.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/aggregation/group_aggregator.hpp"

namespace runnel::ev_top {

// Enumerators are in column order.
enum class SortKey { name, events, bytes, rate, marked, share, lag, seen };
inline constexpr std::array<std::string_view, 8> sort_key_names{
    "name", "events", "bytes", "rate", "marked", "share", "lag", "seen"};

struct TableRow {
  const std::string* key;
  const RecordGroup* group;
  double rate;
};

// Returns the mean events per second over the last 5 complete seconds before `second`, or over all
// of them if fewer have elapsed.
double compute_recent_rate(const RateWindow& rate_window, int64_t second);

// Returns the groups, and the expected groups that have had no record. They are in descending order
// of `sort_key`, or in ascending order for SortKey::name and SortKey::seen. If
// `second` is given, each rate is the recent rate instead of the average. The rows are valid until
// `aggregator` changes.
std::vector<TableRow> rank_groups(const GroupAggregator& aggregator, SortKey sort_key,
                                  std::optional<int64_t> second = std::nullopt);

// The label columns that identify a group, followed by its metric columns.
class TableLayout {
 public:
  // Truncates or omits label columns to keep a line within `max_width`, as far as possible. Except
  // for the first, a header that no group in `rows` has gets no column.
  TableLayout(const GroupAggregator& aggregator, std::span<const TableRow> rows, size_t max_width);

  size_t get_width() const;
  std::string format_headings(std::optional<SortKey> highlighted = std::nullopt) const;
  // `second` is on the clock of GroupAggregator::add_record().
  std::string format_row(const TableRow& row, int64_t second) const;

 private:
  struct LabelColumn {
    std::string heading;
    size_t index;  // into RecordGroup::values; values.size() selects `origin_name`
    size_t width;
    size_t full_width;
  };

  static std::string format_label(const LabelColumn& column, const RecordGroup& group);

  size_t get_metric_width(size_t index) const;

  bool is_wide_;
  std::vector<LabelColumn> label_columns_;
};

// Returns text such as "51 senders, 1000 events, 240K, 3 marked (0.3%)".
std::string format_summary(const GroupAggregator& aggregator);

}  // namespace runnel::ev_top
