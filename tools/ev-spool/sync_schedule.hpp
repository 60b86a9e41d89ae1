// Decides when records are synced while the input is idle. A sync costs as much as storing hundreds
// of records, so under load several reads share one. A lone record is synced at once.
#pragma once

#include <algorithm>

#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"

namespace runnel::ev_spool {

class SyncSchedule {
 public:
  explicit SyncSchedule(Duration max_delay)
      : linger_(max_delay), burst_gap_(std::min(max_delay, Linger::first_delay)) {}

  // Returns when the unsynced records are due, if no more input arrives.
  Clock::time_point get_idle_sync_time() const { return idle_sync_time_; }

  // A stage that has written a whole block is usually about to write the next.
  void record_read(Clock::time_point now, uint64_t record_count, uint64_t size) {
    totals_.event_count += record_count;
    burst_size_ += size;
    const Duration gap = burst_size_ >= Output::block_size ? burst_gap_ : Duration::zero();
    idle_sync_time_ = std::max(linger_.get_next_round_time(), now + gap);
  }

  void record_idle_input() { burst_size_ = 0; }

  void record_sync(Clock::time_point start_time, Clock::time_point end_time) {
    linger_.begin_round(start_time);
    linger_.end_round(end_time, totals_);
  }

 private:
  Linger linger_;
  Duration burst_gap_;
  Linger::Totals totals_;
  uint64_t burst_size_ = 0;  // since the input was last idle
  Clock::time_point idle_sync_time_;
};

}  // namespace runnel::ev_spool
