#include "common/metrics/record_counters.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "common/log/log.hpp"

namespace runnel {
namespace {

// Marks come from upstream stages, so their number and size need limits.
constexpr size_t max_tracked_reasons = 256;
constexpr size_t max_reason_size = 300;
constexpr size_t max_logged_reasons = 5;
// With the delay of the timer that checks it, a mark is logged within a minute.
constexpr Duration summary_interval = std::chrono::seconds(55);

}  // namespace

RecordCounters::RecordCounters(MetricRegistry& metrics)
    : received_(metrics.register_counter({"records_in_total", "Records received"})),
      passed_(metrics.register_counter(
          {"records_out_total", "Records passed on, or stored by a sink"})),
      marked_(metrics.register_counter(
          {"records_marked_total",
           "Output records with a mark from this stage or an earlier one"})),
      dropped_(metrics.register_counter(
          {"records_dropped_total", "Records filtered out, or skipped as replays"})),
      withheld_(metrics.register_counter(
          {"records_withheld_total", "Dropped records that could not be redacted"})) {}

void RecordCounters::count_mark(std::string_view error) {
  const std::scoped_lock lock(mutex_);
  marked_.add_count();
  if (!logs_marks_) return;
  const std::string_view reason = error.substr(0, max_reason_size);
  if (const auto entry = reasons_.find(reason); entry != reasons_.end()) {
    ++entry->second;
  } else if (reasons_.size() < max_tracked_reasons) {
    reasons_.emplace(reason, 1);
  }
}

void RecordCounters::log_summary_if_due(Clock::time_point now) {
  {
    const std::scoped_lock lock(mutex_);
    if (now < next_summary_ || get_marked_count() == summarized_mark_count_) return;
    next_summary_ = now + summary_interval;
  }
  log_summary();
}

void RecordCounters::log_summary() {
  const std::scoped_lock lock(mutex_);
  summarized_mark_count_ = get_marked_count();
  log::debug("{} passed, {} of them marked; {} dropped", format_count(get_passed_count(), "record"),
             get_marked_count(), dropped_.get_value());
  if (get_marked_count() == 0 || !logs_marks_) return;

  std::vector<std::pair<uint64_t, std::string_view>> top_reasons;
  top_reasons.reserve(reasons_.size());
  for (const auto& [reason, count] : reasons_) top_reasons.emplace_back(count, reason);
  std::ranges::sort(top_reasons, std::greater());
  top_reasons.resize(std::min(top_reasons.size(), max_logged_reasons));

  std::string text = fmt::format("{} of {} marked", get_marked_count(),
                                 format_count(get_passed_count(), "record"));
  uint64_t other_count = get_marked_count();
  for (const auto& [count, reason] : top_reasons) {
    text += fmt::format("; {} x \"{}\"", count, reason);
    other_count -= count;
  }
  if (other_count > 0) text += fmt::format("; {} for other reasons", other_count);
  log::write_message(log::Level::info, text);
}

}  // namespace runnel
