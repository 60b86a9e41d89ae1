#include "common/process/stall.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

// An outage may stall thousands of partitions or files at once.
constexpr size_t max_stalls_per_check = 10;

uint64_t count_seconds(Clock::duration duration) {
  return std::chrono::floor<std::chrono::seconds>(duration).count();
}

}  // namespace

struct StallMonitor::WaitState {
  std::mutex mutex;
  std::string description;
  Clock::time_point start_time = never;
  Clock::time_point next_log_time = never;
  bool was_logged = false;
  bool is_blocking = true;
};

StallMonitor::StallMonitor(MetricRegistry& metrics)
    : stalled_seconds_(metrics.register_gauge(
          {"stalled_seconds", "Duration of the longest current wait, or 0 if it is under 10 s"})) {}

void StallMonitor::log_stalls(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(waits_, [](const auto& wait) { return wait.expired(); });
  uint64_t max_seconds = 0;
  size_t due_count = 0;
  for (const auto& weak_wait : waits_) {
    const std::shared_ptr<WaitState> wait = weak_wait.lock();
    if (!wait) continue;
    const std::scoped_lock wait_lock(wait->mutex);
    if (now - report_delay < wait->start_time) continue;
    const uint64_t seconds = count_seconds(now - wait->start_time);
    max_seconds = std::max(max_seconds, seconds);
    if (now < wait->next_log_time) continue;
    wait->next_log_time = now + repeat_interval;
    if (++due_count > max_stalls_per_check) continue;
    wait->was_logged = true;
    log::warning("waiting for {} ({}s so far)", wait->description, seconds);
  }
  if (due_count > max_stalls_per_check)
    log::warning("{} more waits are not listed", due_count - max_stalls_per_check);
  stalled_seconds_.set_value(max_seconds);
}

std::vector<Wait> StallMonitor::list_waits(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  std::vector<Wait> waits;
  for (const auto& weak_wait : waits_) {
    const std::shared_ptr<WaitState> wait = weak_wait.lock();
    if (!wait) continue;
    const std::scoped_lock wait_lock(wait->mutex);
    if (wait->start_time <= now - std::chrono::seconds(1))
      waits.push_back({wait->description, std::chrono::floor<Duration>(now - wait->start_time),
                       wait->is_blocking});
  }
  std::ranges::sort(waits, std::greater(), &Wait::duration);
  waits.resize(std::min(waits.size(), max_stalls_per_check));
  return waits;
}

StallWatch::StallWatch(StallMonitor& monitor, bool is_blocking)
    : state_(std::make_shared<StallMonitor::WaitState>()) {
  state_->is_blocking = is_blocking;
  const std::scoped_lock lock(monitor.mutex_);
  monitor.waits_.push_back(state_);
}

// After an exception the wait has failed, and the exception's message says so.
StallWatch::~StallWatch() {
  if (state_ && std::uncaught_exceptions() == 0) end_wait();
}

void StallWatch::begin_wait(std::string_view description, Clock::time_point now) {
  const std::scoped_lock lock(state_->mutex);
  state_->description = description;
  if (state_->start_time == never) state_->start_time = state_->next_log_time = now;
}

void StallWatch::end_wait() {
  const std::scoped_lock lock(state_->mutex);
  const Clock::time_point start_time = std::exchange(state_->start_time, never);
  if (std::exchange(state_->was_logged, false)) {
    log::info("after {}s, no longer waiting for {}", count_seconds(Clock::now() - start_time),
              split_text(state_->description, ';').front());
  }
}

}  // namespace runnel
