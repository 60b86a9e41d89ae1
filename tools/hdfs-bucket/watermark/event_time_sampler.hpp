// Estimates the event time that each stream has reached, so that one sender with a wrong clock
// neither advances it nor holds it back. It reads no clock, and its cost per record is constant.
//
// The caller divides the run into intervals, one for each backlog poll. A stream's time in an
// interval is the median of a sample of its records. While the stream lags, its time is the median
// over its last `window_size` intervals with records, and no later than the newest. A burst of any
// size therefore has no effect unless it dominates more than half of those intervals.
//
// A drained stream has no further records to confirm its time, so its last record counts. That time
// is extended over the later event times that follow it without a gap. Unordered input thus reaches
// its true end, but an earlier burst beyond a gap is ignored.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/base/clock.hpp"
#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

namespace runnel::hdfs_bucket {

class EventTimeSampler {
 public:
  static constexpr size_t window_size = 9;

  // Event times that are over `complete_after` apart have a gap between them.
  EventTimeSampler(Duration complete_after, int64_t now_ms);

  void add_event_time(StreamId stream_id, int64_t event_time_ms);
  void close_interval(int64_t now_ms);

  // Returns the times of the streams that have had records since the last call.
  BatchEventTimes take_batch_times(int64_t now_ms);

 private:
  struct StreamSamples {
    std::vector<int64_t> samples;      // a uniform sample of the open interval
    uint32_t record_count = 0;         // in the open interval
    std::vector<int64_t> medians;      // of the closed intervals, oldest first
    int64_t last_ms = 0;               // of the last record that was not in the future
    uint32_t idle_interval_count = 0;  // since the last interval with such a record
    bool is_in_batch = false;
  };

  void add_to_cell(int64_t event_time_ms);
  std::vector<int64_t> list_gap_starts() const;
  int64_t compute_interval_time(const StreamSamples& stream, int64_t now_ms) const;
  int64_t compute_lagging_time(const StreamSamples& stream, int64_t now_ms) const;

  int64_t cell_span_ms_;
  int64_t future_limit_ms_;  // a later event time proves that its sender's clock is wrong
  uint64_t random_state_ = 0;
  std::map<StreamId, StreamSamples> streams_;
  std::pair<const StreamId, StreamSamples>* cached_stream_ = nullptr;
  // The maximum event time in each `cell_span_ms_` that has had records, by the span's start.
  std::map<int64_t, int64_t> cells_;
  std::pair<const int64_t, int64_t>* cached_cell_ = nullptr;
};

}  // namespace runnel::hdfs_bucket
