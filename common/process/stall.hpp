// The one way to report a stall. Code that waits for a broker, a DataNode, a file or a sink says so
// through a StallWatch. The MetricsReporter thread logs a wait that has lasted `report_delay`, so
// the message comes even while the waiting thread is blocked. A shorter wait logs nothing.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/metrics/metric.hpp"

namespace runnel {

// What a stage waits for while its output pipe is full.
inline constexpr std::string_view next_stage_wait = "the next stage to read stdout";

struct Wait {
  std::string description;  // follows "waiting for"
  Duration duration;
  bool is_blocking = true;
};

// Any thread may call it.
class StallMonitor {
 public:
  static constexpr Duration report_delay = std::chrono::seconds(10);
  static constexpr Duration repeat_interval = std::chrono::minutes(5);

  explicit StallMonitor(MetricRegistry& metrics);

  // Logs the waits that are due at `now`, and updates stalled_seconds.
  void log_stalls(Clock::time_point now);

  // Returns the longest of the waits that have lasted a second at `now`, the longest first.
  std::vector<Wait> list_waits(Clock::time_point now);

 private:
  friend class StallWatch;
  struct WaitState;

  Gauge& stalled_seconds_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<WaitState>> waits_;
};

// One thing that a tool may wait for. Any thread may call it, and it may outlive its monitor.
class StallWatch {
 public:
  // `is_blocking` is false for a wait during which the records keep flowing.
  explicit StallWatch(StallMonitor& monitor, bool is_blocking = true);
  StallWatch(StallWatch&&) = default;
  // Ends the wait.
  ~StallWatch();

  // `description` follows "waiting for". It names the object, and the cause and the fix if they are
  // known. A call during a wait only replaces the description.
  void begin_wait(std::string_view description, Clock::time_point now = Clock::now());

  // Logs the end of a wait that was logged. Does nothing if there is no wait.
  void end_wait();

 private:
  std::shared_ptr<StallMonitor::WaitState> state_;
};

}  // namespace runnel
