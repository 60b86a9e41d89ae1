#include "tools/ev-top/live_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tools/ev-top/group_cells.hpp"

namespace runnel::ev_top {
namespace {

// One line each for the summary, headings, labels, reason, sample and key help.
constexpr size_t reserved_line_count = 6;
constexpr size_t min_trend_width = 3;
constexpr size_t max_trend_width = 30;
constexpr size_t min_reason_width = 24;
constexpr size_t label_width = 10;

size_t subtract_with_saturation(size_t value, size_t amount) {
  return value - std::min(value, amount);
}

size_t count_table_rows(ViewSize size) {
  return std::max<size_t>(subtract_with_saturation(size.height, reserved_line_count), 1);
}

}  // namespace

void LiveView::handle_key(Key key) {
  constexpr int64_t last_row_offset = INT32_MAX;
  const auto page_size = static_cast<int64_t>(count_table_rows(size_));
  const auto rotate_sort_key = [this](size_t steps) {
    sort_key_ =
        static_cast<SortKey>((static_cast<size_t>(sort_key_) + steps) % sort_key_names.size());
    if (!is_detail_mode_) selected_key_.reset();
  };
  // clang-format off
  switch (key) {
    case Key::up: --pending_row_offset_; break;
    case Key::down: ++pending_row_offset_; break;
    case Key::page_up: pending_row_offset_ -= page_size; break;
    case Key::page_down: pending_row_offset_ += page_size; break;
    case Key::home: selected_key_.reset(); pending_row_offset_ = 0; break;
    case Key::end: pending_row_offset_ = last_row_offset; break;
    case Key::previous_sort_key: rotate_sort_key(sort_key_names.size() - 1); break;
    case Key::next_sort_key: rotate_sort_key(1); break;
    case Key::details: is_detail_mode_ = !is_detail_mode_; break;
    case Key::back: is_detail_mode_ = false; break;
    case Key::quit: case Key::other: break;
  }
  // clang-format on
}

size_t LiveView::update_selection(const std::vector<TableRow>& rows) {
  const auto found =
      std::ranges::find_if(rows, [this](const TableRow& row) { return *row.key == selected_key_; });
  const int64_t index =
      std::clamp<int64_t>((found == rows.end() ? 0 : found - rows.begin()) + pending_row_offset_, 0,
                          std::ssize(rows) - 1);
  if (std::exchange(pending_row_offset_, 0) != 0 || is_detail_mode_)
    selected_key_ = *rows[index].key;
  return index;
}

std::vector<ViewLine> LiveView::render_frame(ViewSize size, int64_t second) {
  size_ = size;
  second_ = second;
  add_line(
      fmt::format("{}, {}/s", format_summary(aggregator_),
                  format_compact_count(compute_recent_rate(aggregator_.get_rate_window(), second))),
      {.style = ViewLine::Style::bold});
  if (const std::vector<TableRow> rows = rank_groups(aggregator_, sort_key_, second);
      !rows.empty()) {
    const size_t selected_index = update_selection(rows);
    is_detail_mode_ ? add_details(rows[selected_index]) : add_table(rows, selected_index);
  }
  lines_.resize(subtract_with_saturation(size.height, 1));
  add_line(is_detail_mode_ ? "↑↓ next   enter back   q quit"
                           : fmt::format("↑↓ select   enter details   ←→ sort: {}   q quit",
                                         sort_key_names[static_cast<size_t>(sort_key_)]),
           {.style = ViewLine::Style::faint});
  return std::exchange(lines_, {});
}

void LiveView::add_line(std::string_view text, ViewLine line) {
  line.text = pad_to_width(text, size_.width);
  lines_.push_back(std::move(line));
}

void LiveView::add_table(std::span<const TableRow> rows, size_t selected_index) {
  const size_t row_capacity = count_table_rows(size_);
  first_visible_row_ =
      std::clamp(std::min(first_visible_row_, subtract_with_saturation(rows.size(), row_capacity)),
                 subtract_with_saturation(selected_index + 1, row_capacity), selected_index);
  const std::span<const TableRow> visible =
      rows.subspan(first_visible_row_, std::min(row_capacity, rows.size() - first_visible_row_));
  const TableLayout layout(aggregator_, visible,
                           subtract_with_saturation(size_.width, min_trend_width + 1));

  const size_t spare_width = subtract_with_saturation(size_.width, layout.get_width() + 1);
  const bool has_reason = spare_width >= max_trend_width / 2 + min_reason_width;
  const size_t trend_width = std::min(
      has_reason ? std::max(spare_width / 3, max_trend_width / 2) : spare_width, max_trend_width);
  add_line(fmt::format("{} {}{}", layout.format_headings(sort_key_),
                       pad_to_width(trend_width < 5 ? "" : "TREND", trend_width),
                       has_reason ? " REASON" : ""),
           {.style = ViewLine::Style::heading});
  for (const TableRow& row : visible) {
    const RecordGroup& group = *row.group;
    std::string text = fmt::format("{} {}", layout.format_row(row, second_),
                                   render_sparkline(group.rate_window, second_, trend_width));
    if (has_reason && !group.error_summaries.empty())
      text += ' ' + escape_for_display(group.error_summaries.front().text);
    add_line(text, {.has_errors = group.marked > 0, .is_selected = &row == &rows[selected_index]});
  }

  lines_.resize(row_capacity + 2);
  std::string labels;
  for (const std::string& value : rows[selected_index].group->values)
    labels += value.empty() ? "" : escape_for_display(value) + "  ";
  add_line(labels + escape_for_display(rows[selected_index].group->origin_name),
           {.style = ViewLine::Style::bold});
  if (const auto& error_summaries = rows[selected_index].group->error_summaries;
      !error_summaries.empty()) {
    add_line("reason: " + escape_for_display(error_summaries.front().text));
    add_line("sample: " + format_sample(error_summaries.front()));
  }
}

void LiveView::add_wrapped_field(std::string_view label, std::string_view text) {
  const size_t indent = std::max(label_width, get_display_width(label) + 1);
  do {
    const std::string_view part =
        consume_columns(text, std::max<size_t>(subtract_with_saturation(size_.width, indent), 2));
    add_line(pad_to_width(std::exchange(label, {}), indent).append(part));
  } while (!text.empty());
}

void LiveView::add_details(const TableRow& row) {
  const RecordGroup& group = *row.group;
  add_line("");
  for (size_t i = 0; i < group.values.size(); ++i) {
    add_wrapped_field(escape_for_display(aggregator_.get_group_by()[i]),
                      group.values[i].empty() ? "-" : escape_for_display(group.values[i]));
  }
  if (!group.origin_name.empty() && aggregator_.get_group_by().front() == header::origin)
    add_wrapped_field("name", escape_for_display(group.origin_name));
  if (group.events == 0) return add_wrapped_field("events", "none has come");
  add_wrapped_field(
      "events", fmt::format("{}{}, {}; the latest came {}s ago",
                            group.is_exact() ? "" : "at least ", group.events,
                            format_compact_bytes(group.bytes), second_ - group.last_seen_second));
  add_wrapped_field("rate",
                    fmt::format("{}/s now, {}/s by event time", format_compact_count(row.rate),
                                format_compact_count(group.compute_average_rate())));
  add_wrapped_field(
      "trend",
      render_sparkline(group.rate_window, second_,
                       std::min<size_t>(RateWindow::length_seconds - 1,
                                        subtract_with_saturation(size_.width, label_width))));
  if (group.lag_millis)
    add_wrapped_field("lag",
                      fmt::format("{} now, {} at worst", format_compact_duration(*group.lag_millis),
                                  format_compact_duration(*group.max_lag_millis)));
  add_wrapped_field(
      "marked", fmt::format("{} ({})", group.marked, format_percentage(group.get_marked_share())));
  // Divide the remaining lines equally among the errors.
  const size_t lines_per_error = subtract_with_saturation(size_.height, lines_.size() + 1) /
                                 std::max<size_t>(group.error_summaries.size(), 1);
  const size_t text_width = subtract_with_saturation(size_.width, label_width);
  for (const ErrorSummary& error_summary : group.error_summaries) {
    const size_t end = lines_.size() + lines_per_error;
    if (lines_per_error > 3) add_line("");
    add_wrapped_field(format_compact_count(static_cast<double>(error_summary.count)) + " x",
                      truncate_to_width(escape_for_display(error_summary.text),
                                        text_width * (lines_per_error > 4 ? 2 : 1)));
    add_wrapped_field(
        "sample",
        truncate_to_width(
            format_sample(error_summary),
            text_width * std::max<size_t>(subtract_with_saturation(end, lines_.size()), 1)));
  }
}

}  // namespace runnel::ev_top
