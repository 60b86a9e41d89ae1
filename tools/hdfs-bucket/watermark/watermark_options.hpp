// The settings that decide when a directory gets _SUCCESS.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "common/base/clock.hpp"

namespace runnel::hdfs_bucket {

// A source's watermark is rewritten at least this often, to show that the source is alive.
inline constexpr Duration max_renewal_interval = std::chrono::minutes(5);

struct WatermarkOptions {
  Duration complete_after{0};
  Duration forget_after = std::chrono::days(7);
  Duration roll_interval{0};  // 0 means that time causes no roll

  bool is_due(int64_t bucket_end_ms, int64_t watermark_ms) const {
    return bucket_end_ms + complete_after.count() <= watermark_ms;
  }

  // Returns whether only `watermark_ms` keeps the bucket from being due.
  bool is_blocked(int64_t bucket_end_ms, int64_t watermark_ms, int64_t idle_watermark_ms) const {
    return is_due(bucket_end_ms, idle_watermark_ms) && !is_due(bucket_end_ms, watermark_ms);
  }

  Duration get_poll_interval() const {
    const Duration interval =
        roll_interval.count() > 0 ? std::min(roll_interval, complete_after) : complete_after;
    return std::clamp<Duration>(interval, Duration(500), std::chrono::seconds(10));
  }
};

}  // namespace runnel::hdfs_bucket
