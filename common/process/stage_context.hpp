// The state that the parts of one running tool share. Command::run_main() creates it and passes it
// down, so none of it is global, and a unit test creates its own. It outlives the tool's objects.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "common/base/error.hpp"
#include "common/metrics/metric.hpp"
#include "common/metrics/record_counters.hpp"
#include "common/process/control_hooks.hpp"
#include "common/process/data_loss.hpp"
#include "common/process/shutdown.hpp"
#include "common/process/stall.hpp"

namespace runnel {

// What the MetricsReporter thread shows about the input when stderr is a terminal.
class InputProgress {
 public:
  // The bytes of input in regular files, and how many of them have been read.
  std::atomic<uint64_t> total_size = 0;
  std::atomic<uint64_t> read_size = 0;
  std::atomic<size_t> opened_file_count = 0;

  // For a source. If no record arrives soon after the start, "waiting for `description`" is logged.
  void set_awaited_input(std::string description) {
    const std::scoped_lock lock(mutex_);
    awaited_input_ = std::move(description);
  }
  std::string take_awaited_input() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(awaited_input_, {});
  }

 private:
  std::mutex mutex_;
  std::string awaited_input_;
};

inline constexpr Duration default_stop_timeout = std::chrono::seconds(60);

// Unwinds to Command::run_main(), which then exits 0.
struct CheckPassed : Error {
  CheckPassed() : Error(ExitCode::ok, "the options and files are valid") {}
};

struct StageContext {
  explicit StageContext(Duration stop_timeout = default_stop_timeout) : shutdown(stop_timeout) {}

  MetricRegistry metrics;
  RecordCounters counters{metrics};
  DataLossReporter data_loss{metrics};
  StallMonitor stalls{metrics};
  ShutdownToken shutdown;
  InputProgress progress;
  ControlHooks control;
  bool is_strict = false;      // --strict
  bool is_check_only = false;  // --check

  // Every tool calls it once its options and files are validated, and before it changes anything.
  void exit_if_check_only() const {
    if (is_check_only) throw CheckPassed();
  }
};

}  // namespace runnel
