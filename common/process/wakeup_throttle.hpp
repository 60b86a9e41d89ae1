// Batches rapid events. A wakeup for each event costs a stage, and every stage after it, ten times
// as much as processing the event. A stage that becomes idle again immediately therefore sleeps
// briefly, so that input accumulates. An isolated event is not delayed.
#pragma once

#include <thread>

#include "common/base/clock.hpp"

namespace runnel {

class WakeupThrottle {
 public:
  // Sleeps 200 µs if the previous call was under 200 µs ago. Call it before each wait for input,
  // after flushing the output.
  void throttle_wakeups() {
    constexpr std::chrono::microseconds min_interval{200};
    if (Clock::now() - last_wait_ < min_interval) std::this_thread::sleep_for(min_interval);
    last_wait_ = Clock::now();
  }

 private:
  Clock::time_point last_wait_;
};

}  // namespace runnel
