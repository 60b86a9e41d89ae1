#include "tools/ev-top/group_cells.hpp"

#include <algorithm>

namespace runnel::ev_top {

std::string format_sample(const ErrorSummary& error_summary) {
  return escape_for_display(error_summary.sample) + (error_summary.is_sample_truncated ? "…" : "");
}

std::string format_last_seen(const RecordGroup& group, int64_t second) {
  if (group.events == 0) return "never";
  const int64_t seconds = second - group.last_seen_second;
  return seconds < 60 ? std::to_string(seconds) + 's' : format_compact_duration(seconds * 1000);
}

std::string render_sparkline(const RateWindow& rate_window, int64_t second, size_t width) {
  static constexpr std::array<std::string_view, 9> bars{" ", "▁", "▂", "▃", "▄",
                                                        "▅", "▆", "▇", "█"};
  const int64_t first_second = second - static_cast<int64_t>(width);
  uint64_t max_count = 1;
  for (int64_t bar_second = first_second; bar_second < second; ++bar_second)
    max_count = std::max<uint64_t>(max_count, rate_window.get_count(bar_second));
  std::string line;
  // The full block is never used, so that the bars of adjacent rows do not touch.
  for (int64_t bar_second = first_second; bar_second < second; ++bar_second)
    line +=
        bars[(rate_window.get_count(bar_second) * (bars.size() - 2) + max_count - 1) / max_count];
  return line;
}

}  // namespace runnel::ev_top
