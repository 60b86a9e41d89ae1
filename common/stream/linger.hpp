// Decides how long a source lets its input accumulate. Waking up costs a stage, and every stage
// after it, ten times as much as processing an event, so under load a source reads in *rounds*.
//
// Invariants:
// - Input that arrives after a pause is read at once. Only the input after it can be delayed.
// - The delay starts short, doubles only while that makes the rounds larger, and ends if the event
//   rate falls. So it stays short for a sender that waits for its events to be delivered.
// - The delay is measured from the start of a round, and is cut so that no buffer fills. So a busy
//   source never waits, and the delay does not lower the throughput.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/clock.hpp"
#include "common/base/units.hpp"
#include "common/cli/command.hpp"

namespace runnel {

class Linger {
 public:
  // With it, events pass a pipeline of three stages within 100 ms.
  static constexpr Duration default_max_delay{75};
  static constexpr Duration first_delay{2};
  // They bound the time that the later stages need for one round. They are also below the limits of
  // kafka-get's prefetch queue.
  static constexpr uint64_t max_round_event_count = 4096;
  static constexpr uint64_t max_round_size = 2 * mebibyte;

  // Of all rounds so far.
  struct Totals {
    uint64_t event_count = 0;
    uint64_t byte_count = 0;
  };

  // Adds --linger, whose default is the current value of `max_delay`.
  static void add_flag(Command& command, Duration& max_delay);

  explicit Linger(Duration max_delay = {}) : max_delay_(max_delay) {}

  // Returns the time before which the next round should not begin.
  Clock::time_point get_next_round_time() const { return round_start_ + delay_; }
  // Returns the time at which a source must look for new input, even if it is still busy.
  Clock::time_point get_round_deadline() const { return round_start_ + max_delay_; }
  bool is_delaying() const { return delay_ > Clock::duration::zero(); }
  bool is_in_round() const { return is_in_round_; }

  // Call it when the source finds input. Within a round it restarts the delay.
  void begin_round(Clock::time_point now);

  // Call it when that input is processed. `fill_ratio` is how much the source's fullest buffer had
  // accumulated, relative to the amount that it can safely hold. Does nothing outside a round.
  void end_round(Clock::time_point now, Totals totals, double fill_ratio = 0);

  // For a peer that waits for a response. The delay grows again from `first_delay`.
  void shorten_delay() { delay_ = std::min<Clock::duration>(delay_, first_delay); }

 private:
  Clock::duration choose_delay(uint64_t event_count);

  Duration max_delay_;
  Clock::duration delay_{};
  bool is_in_round_ = false;
  Clock::time_point round_start_;
  Clock::time_point round_end_;
  Clock::duration accumulation_time_{};  // from the start of the previous round
  Clock::duration idle_time_{};          // for which this round waited for input, after the delay
  Totals totals_;
  uint64_t last_event_count_ = 0;  // of the previous round
  double initial_rate_ = 0;        // in events per second, during the last `first_delay`
};

}  // namespace runnel
