// Timers use the steady clock. Event times are plain epoch milliseconds.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace runnel {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

inline constexpr Clock::time_point never = Clock::time_point::max();

inline int64_t get_epoch_millis() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Cheap enough for each record, but up to a timer tick of 10 ms behind.
inline int64_t get_coarse_epoch_millis() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace runnel
