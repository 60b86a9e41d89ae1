// Rounds a local time down to a step, as Flume does. Steps are not counted from the epoch: they
// restart at each minute, hour or day, whichever is the shortest period that is at least one step
// long. So a step of 7m gives :49, :56, :00, :07.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/units.hpp"
#include "common/time/calendar.hpp"

namespace runnel {

class Rounding {
 public:
  Rounding() = default;  // a step of 1s, which changes no time

  explicit Rounding(Duration step) : step_(step.count() / 1000) {
    if (step_ < 1 || step_ > seconds_per_day || step.count() % 1000 != 0) {
      throw UsageError("cannot round to a step of {}; use whole seconds, from 1s to 24h",
                       format_duration(step));
    }
    if (step_ > 60) period_ = step_ > 3600 ? seconds_per_day : 3600;
  }

  int64_t round_down(int64_t local) const {
    return local - compute_floor_mod(local, period_) % step_;
  }

  // Returns the exclusive end of the step that contains `local`.
  int64_t get_step_end(int64_t local) const {
    return std::min(round_down(local) + step_, local - compute_floor_mod(local, period_) + period_);
  }

 private:
  int64_t step_ = 1;
  int64_t period_ = 60;
};

}  // namespace runnel
