// An epoch clock that measures elapsed time on the monotonic clock, so that a wall clock that is
// briefly wrong completes no directory. It is never ahead of the wall clock. A step of the wall
// clock is adopted only after `step_adoption_delay`: writers on other hosts, and later runs,
// compare the times that this one stores with their own wall clocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/clock.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {

class SteadyWallClock {
 public:
  static constexpr Duration step_adoption_delay = std::chrono::minutes(15);

  explicit SteadyWallClock(int64_t wall_ms = get_epoch_millis(),
                           Clock::time_point now = Clock::now())
      : anchor_ms_(wall_ms), anchor_time_(now) {}

  int64_t read_epoch_millis(int64_t wall_ms = get_epoch_millis(),
                            Clock::time_point now = Clock::now()) {
    constexpr Duration tolerance = std::chrono::seconds(2);
    const int64_t steady_ms = anchor_ms_ + std::chrono::floor<Duration>(now - anchor_time_).count();
    const Duration step(wall_ms - steady_ms);
    if (std::chrono::abs(step) <= tolerance) {
      step_time_ = never;
      return wall_ms;
    }
    if (step_time_ == never) {
      step_time_ = now;
      log::write_rate_limited(
          "clock step",
          "the wall clock has stepped {} by {}; _SUCCESS follows the earlier of the "
          "old and the new time, and the new one only if it persists for {}",
          step.count() > 0 ? "forward" : "back",
          format_duration(std::chrono::round<std::chrono::seconds>(std::chrono::abs(step))),
          format_duration(step_adoption_delay));
    }
    if (now - step_time_ < step_adoption_delay) return std::min(wall_ms, steady_ms);
    *this = SteadyWallClock(wall_ms, now);
    return wall_ms;
  }

 private:
  int64_t anchor_ms_;
  Clock::time_point anchor_time_;
  Clock::time_point step_time_ = never;  // when the current step was first seen
};

}  // namespace runnel::hdfs_bucket
