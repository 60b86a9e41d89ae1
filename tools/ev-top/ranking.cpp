#include "tools/ev-top/ranking.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "tools/ev-top/group_cells.hpp"

namespace runnel::ev_top {
namespace {

// Each width includes the space before the column.
constexpr std::array<size_t, 7> metric_widths{7, 6, 6, 8, 6, 7, 6};
constexpr size_t total_metric_width = 46;
// A table that has room for it says LAST SEEN instead of SEEN.
constexpr size_t min_wide_width = 100;
constexpr size_t wide_padding = 4;
constexpr size_t min_label_width = 8;

double get_sort_value(SortKey sort_key, const TableRow& row) {
  const RecordGroup& group = *row.group;
  // clang-format off
  switch (sort_key) {
    case SortKey::name: return 0;
    case SortKey::events: return static_cast<double>(group.events);
    case SortKey::bytes: return static_cast<double>(group.bytes);
    case SortKey::rate: return row.rate;
    case SortKey::share: return group.get_marked_share();
    case SortKey::lag: return static_cast<double>(group.lag_millis.value_or(INT64_MIN));
    case SortKey::seen: return -static_cast<double>(group.last_seen_millis);
    default: return static_cast<double>(group.marked);
  }
  // clang-format on
}

// Compares digit sequences numerically, so that 10.0.0.9 sorts before 10.0.0.10.
bool is_label_less(const RecordGroup& left, const RecordGroup& right) {
  const auto [left_value, right_value] = std::ranges::mismatch(left.values, right.values);
  if (left_value == left.values.end()) return false;
  const int comparison = ::strverscmp(left_value->c_str(), right_value->c_str());
  return comparison != 0 ? comparison < 0 : *left_value < *right_value;
}

std::string format_heading(std::string_view name) {
  std::string heading = escape_for_display(name);
  for (char& c : heading) {
    if (is_letter(c)) c = static_cast<char>(c & ~0x20);
  }
  return heading;
}

}  // namespace

double compute_recent_rate(const RateWindow& rate_window, int64_t second) {
  const int64_t seconds = std::clamp<int64_t>(second, 1, 5);
  double events = 0;
  for (int64_t seconds_ago = 1; seconds_ago <= seconds; ++seconds_ago)
    events += rate_window.get_count(second - seconds_ago);
  return events / static_cast<double>(seconds);
}

std::vector<TableRow> rank_groups(const GroupAggregator& aggregator, SortKey sort_key,
                                  std::optional<int64_t> second) {
  std::vector<TableRow> rows;
  rows.reserve(aggregator.get_groups().size());
  for (const auto& [key, group] : aggregator.get_groups()) {
    rows.push_back(
        {&key, &group,
         second ? compute_recent_rate(group.rate_window, *second) : group.compute_average_rate()});
  }
  for (const auto& [key, group] : aggregator.get_expected_groups()) {
    if (group.events == 0) rows.push_back({&key, &group, 0});
  }
  std::ranges::sort(rows, [sort_key](const TableRow& left, const TableRow& right) {
    const auto get_sort_values = [sort_key](const TableRow& row) {
      return std::pair(get_sort_value(sort_key, row),
                       sort_key == SortKey::name ? 0 : row.group->events);
    };
    return get_sort_values(left) != get_sort_values(right)
               ? get_sort_values(left) > get_sort_values(right)
               : is_label_less(*left.group, *right.group);
  });
  return rows;
}

TableLayout::TableLayout(const GroupAggregator& aggregator, std::span<const TableRow> rows,
                         size_t max_width)
    : is_wide_(max_width >= min_wide_width) {
  const std::vector<std::string>& group_by = aggregator.get_group_by();
  for (size_t index = 0; index <= group_by.size(); ++index) {
    if (index == group_by.size() && group_by.front() != header::origin) break;
    LabelColumn column{format_heading(index < group_by.size() ? group_by[index] : "name"), index};
    bool is_used = index == 0;
    column.width = get_display_width(column.heading);
    for (const TableRow& row : rows) {
      const std::string text = format_label(column, *row.group);
      is_used |= text != "-";
      column.width = std::max(column.width, get_display_width(text));
    }
    column.full_width = column.width;
    if (is_used) label_columns_.push_back(column);
  }
  // The first column is truncated last, because a partial address identifies no sender. The other
  // columns are truncated first and then omitted: the host name first, and the last header last.
  while (get_width() > max_width && label_columns_.size() > 1) {
    const auto widest = std::ranges::max_element(label_columns_.begin() + 1, label_columns_.end(),
                                                 {}, &LabelColumn::width);
    if (widest->width > min_label_width) {
      --widest->width;
    } else {
      label_columns_.erase(label_columns_.back().index == group_by.size()
                               ? label_columns_.end() - 1
                               : label_columns_.begin() + 1);
      for (LabelColumn& column : label_columns_) column.width = column.full_width;
    }
  }
  while (get_width() > max_width && label_columns_.front().width > min_label_width)
    --label_columns_.front().width;
}

std::string TableLayout::format_label(const LabelColumn& column, const RecordGroup& group) {
  const std::string& value =
      column.index < group.values.size() ? group.values[column.index] : group.origin_name;
  return value.empty() ? "-" : escape_for_display(value);
}

size_t TableLayout::get_metric_width(size_t index) const {
  return metric_widths[index] + (is_wide_ && index + 1 == metric_widths.size() ? wide_padding : 0);
}

size_t TableLayout::get_width() const {
  size_t total = total_metric_width + (is_wide_ ? wide_padding : 0);
  for (const LabelColumn& column : label_columns_) total += column.width + 1;
  return total;
}

std::string TableLayout::format_headings(std::optional<SortKey> highlighted) const {
  std::string text;
  for (const LabelColumn& column : label_columns_)
    text += pad_to_width(column.heading, column.width) + ' ';
  for (size_t i = 0; i < metric_widths.size(); ++i) {
    const bool is_highlighted = highlighted == static_cast<SortKey>(i + 1);
    const bool is_last_seen = is_wide_ && static_cast<SortKey>(i + 1) == SortKey::seen;
    text += fmt::format("{:>{}}",
                        (is_highlighted ? "▼" : "") +
                            format_heading(is_last_seen ? "last seen" : sort_key_names[i + 1]),
                        get_metric_width(i));
  }
  return text;
}

std::string TableLayout::format_row(const TableRow& row, int64_t second) const {
  const RecordGroup& group = *row.group;
  const std::array<std::string, metric_widths.size()> metrics{
      format_compact_count(static_cast<double>(group.events)) + (group.is_exact() ? "" : "+"),
      format_compact_bytes(group.bytes),
      format_compact_count(row.rate),
      format_compact_count(static_cast<double>(group.marked)),
      format_percentage(group.get_marked_share()),
      group.lag_millis ? format_compact_duration(*group.lag_millis) : "-",
      format_last_seen(group, second)};
  std::string text;
  for (const LabelColumn& column : label_columns_)
    text += pad_to_width(format_label(column, group), column.width) + ' ';
  for (size_t i = 0; i < metrics.size(); ++i)
    text += fmt::format("{:>{}}", metrics[i], get_metric_width(i));
  return text;
}

std::string format_summary(const GroupAggregator& aggregator) {
  const GroupTotals& totals = aggregator.get_totals();
  const auto absent_count = std::ranges::count_if(
      aggregator.get_expected_groups(), [](const auto& entry) { return entry.second.events == 0; });
  return fmt::format(
      "{}{}, {}, {}, {} marked ({}){}", aggregator.get_evicted_totals().events > 0 ? "over " : "",
      format_count(aggregator.get_groups().size(),
                   aggregator.get_group_by().front() == header::origin ? "sender" : "group"),
      format_count(totals.events, "event"), format_compact_bytes(totals.bytes), totals.marked,
      format_percentage(totals.get_marked_share()),
      absent_count > 0 ? fmt::format(", {} never seen", absent_count) : "");
}

}  // namespace runnel::ev_top
