// The record counters that every tool has. Only the main thread updates them.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/metrics/metric.hpp"

namespace runnel {

class RecordCounters {
 public:
  explicit RecordCounters(MetricRegistry& metrics);

  void count_received() { received_.add_count(); }
  // Counts a record that leaves the tool. `error` is its mark, or empty if it has none.
  void count_passed(std::string_view error) {
    passed_.add_count();
    if (!error.empty()) [[unlikely]] {
      count_mark(error);
    }
  }
  void count_dropped() { dropped_.add_count(); }
  // For a dropped record that a filter has stored because it could not redact it.
  void count_withheld() { withheld_.add_count(); }

  uint64_t get_received_count() const { return received_.get_value(); }
  uint64_t get_passed_count() const { return passed_.get_value(); }
  uint64_t get_marked_count() const { return marked_.get_value(); }
  uint64_t get_withheld_count() const { return withheld_.get_value(); }

  // Logs the totals and the most frequent marks.
  void log_summary();
  // Does the same if records were marked since the last summary, and the next one is due at `now`.
  // Any thread may call it.
  void log_summary_if_due(Clock::time_point now);
  // For a tool whose own output reports the marks.
  void disable_mark_summary() { logs_marks_ = false; }

 private:
  void count_mark(std::string_view error);

  Counter& received_;
  Counter& passed_;
  Counter& marked_;
  Counter& dropped_;
  Counter& withheld_;
  std::atomic<bool> logs_marks_ = true;
  std::mutex mutex_;  // guards the members below
  uint64_t summarized_mark_count_ = 0;
  StringMap<uint64_t> reasons_;
  // A long run logs a summary periodically. A short run logs one, at exit.
  Clock::time_point next_summary_ = Clock::now() + std::chrono::seconds(10);
};

}  // namespace runnel
