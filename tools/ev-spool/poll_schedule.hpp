// The processes of a spool poll for one another's changes: often just after one, and then less.
#pragma once

#include <algorithm>

#include "common/base/clock.hpp"

namespace runnel::ev_spool {

inline constexpr Duration checkpoint_interval{1000};

inline Clock::time_point compute_next_poll_time(Clock::time_point last_change_time,
                                                Clock::time_point now) {
  return now +
         std::clamp<Clock::duration>((now - last_change_time) / 4, Duration(5), Duration(100));
}

}  // namespace runnel::ev_spool
