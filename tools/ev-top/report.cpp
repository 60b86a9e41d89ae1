#include "tools/ev-top/report.hpp"

#include <fmt/format.h>

#include "tools/ev-top/group_cells.hpp"

namespace runnel::ev_top {
namespace {

struct TopRows {
  std::vector<TableRow> rows;
  GroupTotals remaining;
};

TopRows select_top_rows(const GroupAggregator& aggregator, SortKey sort_key, size_t max_rows) {
  TopRows top_rows{rank_groups(aggregator, sort_key), aggregator.get_evicted_totals()};
  for (; top_rows.rows.size() > max_rows; top_rows.rows.pop_back())
    top_rows.remaining += *top_rows.rows.back().group;
  return top_rows;
}

std::string to_json(std::string_view bytes) { return format_json_value(bytes); }

std::string to_json(const std::optional<int64_t>& number) {
  return number ? std::to_string(*number) : "null";
}

// Returns the members of a JSON object, without its braces.
std::string format_json_totals(const GroupTotals& totals) {
  return fmt::format(R"("events":{},"bytes":{},"marked":{},"marked_share":{:.6g})", totals.events,
                     totals.bytes, totals.marked, totals.get_marked_share());
}

std::string format_json_row(const GroupAggregator& aggregator, const TableRow& row) {
  const RecordGroup& group = *row.group;
  std::string labels;
  for (size_t i = 0; i < group.values.size(); ++i) {
    labels += fmt::format("{}{}:{}", i == 0 ? "" : ",",
                          to_json(escape_unprintable(aggregator.get_group_by()[i])),
                          group.values[i].empty() ? "null" : to_json(group.values[i]));
  }
  const ErrorSummary* const error_summary =
      group.error_summaries.empty() ? nullptr : &group.error_summaries.front();
  const bool has_origin_name =
      !group.origin_name.empty() && aggregator.get_group_by().front() == header::origin;
  return fmt::format(
      R"({{"by":{{{}}},"name":{},{},"rate":{:.6g},"lag_ms":{},"worst_lag_ms":{},"reason":{},"sample":{},"exact":{},"last_seen_ms":{}}})",
      labels, has_origin_name ? to_json(group.origin_name) : "null", format_json_totals(group),
      row.rate, to_json(group.lag_millis), to_json(group.max_lag_millis),
      error_summary != nullptr ? to_json(error_summary->text) : "null",
      error_summary != nullptr ? to_json(error_summary->sample) : "null", group.is_exact(),
      group.events > 0 ? std::to_string(group.last_seen_millis) : "null");
}

}  // namespace

std::string format_text_report(const GroupAggregator& aggregator, SortKey sort_key, size_t max_rows,
                               int64_t second, size_t max_width) {
  const auto [rows, remaining] = select_top_rows(aggregator, sort_key, max_rows);
  if (aggregator.get_totals().events == 0 && rows.empty()) return "no events\n";
  const TableLayout layout(aggregator, rows, max_width);
  std::string text = layout.format_headings() + '\n';
  for (const TableRow& row : rows) {
    text += layout.format_row(row, second) + '\n';
    if (row.group->error_summaries.empty()) continue;
    const ErrorSummary& error_summary = row.group->error_summaries.front();
    text += fmt::format("    reason: {} ({} of {})\n    sample: {}\n",
                        escape_for_display(error_summary.text), error_summary.count,
                        row.group->marked, format_sample(error_summary));
  }
  if (remaining.events > 0) {
    text += fmt::format("the rest: {}, {}, {} marked\n", format_count(remaining.events, "event"),
                        format_compact_bytes(remaining.bytes), remaining.marked);
  }
  return text + fmt::format("in all: {}\n", format_summary(aggregator));
}

std::string format_json_report(const GroupAggregator& aggregator, SortKey sort_key,
                               size_t max_rows) {
  const auto [rows, remaining] = select_top_rows(aggregator, sort_key, max_rows);
  std::string text;
  for (const TableRow& row : rows) text += format_json_row(aggregator, row) + '\n';
  if (remaining.events > 0)
    text += fmt::format("{{\"by\":null,{}}}\n", format_json_totals(remaining));
  return text;
}

}  // namespace runnel::ev_top
