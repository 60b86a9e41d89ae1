#include "tools/hdfs-bucket/watermark/event_time_sampler.hpp"

#include <algorithm>
#include <utility>

namespace runnel::hdfs_bucket {
namespace {

constexpr size_t max_sample_size = 63;
constexpr size_t max_cell_count = 16'384;
constexpr uint32_t max_idle_interval_count = 60;
// An event time this close to the clock is current.
constexpr int64_t clock_tolerance_ms = Duration(std::chrono::minutes(1)).count();
// It exceeds any error that a wrong time zone can cause.
constexpr int64_t stale_event_age_ms = Duration(std::chrono::days(2)).count();

}  // namespace

EventTimeSampler::EventTimeSampler(Duration complete_after, int64_t now_ms)
    : cell_span_ms_(std::max<int64_t>(complete_after.count() / 2, 1000)),
      future_limit_ms_(now_ms + clock_tolerance_ms) {}

void EventTimeSampler::add_event_time(StreamId stream_id, int64_t event_time_ms) {
  if (cached_stream_ == nullptr || cached_stream_->first != stream_id)
    cached_stream_ = &*streams_.try_emplace(stream_id).first;
  StreamSamples& stream = cached_stream_->second;
  event_time_ms = std::max<int64_t>(event_time_ms, 1);  // 0 stands for unknown
  stream.is_in_batch = true;
  if (event_time_ms <= future_limit_ms_) {
    stream.last_ms = event_time_ms;
    stream.idle_interval_count = 0;
    add_to_cell(event_time_ms);
  }
  // Reservoir sampling, with Knuth's linear congruential generator. A fixed stride would see only
  // one of two senders that alternate.
  if (++stream.record_count <= max_sample_size) return stream.samples.push_back(event_time_ms);
  random_state_ = random_state_ * 6'364'136'223'846'793'005U + 1'442'695'040'888'963'407U;
  const uint64_t index = (random_state_ >> 32) * stream.record_count >> 32;
  if (index < max_sample_size) stream.samples[index] = event_time_ms;
}

void EventTimeSampler::add_to_cell(int64_t event_time_ms) {
  if (cached_cell_ == nullptr || event_time_ms < cached_cell_->first ||
      event_time_ms >= cached_cell_->first + cell_span_ms_) {
    if (cells_.size() > max_cell_count) cells_.erase(cells_.begin());
    cached_cell_ = &*cells_.try_emplace(event_time_ms - event_time_ms % cell_span_ms_).first;
  }
  cached_cell_->second = std::max(cached_cell_->second, event_time_ms);
}

// Returns the event times that no adjacent cell follows, in ascending order.
std::vector<int64_t> EventTimeSampler::list_gap_starts() const {
  std::vector<int64_t> gap_starts;
  int64_t adjacent_start_ms = -1;
  for (const auto& [start_ms, max_time_ms] : cells_) {
    if (start_ms == adjacent_start_ms) gap_starts.pop_back();
    gap_starts.push_back(max_time_ms);
    adjacent_start_ms = start_ms + cell_span_ms_;
  }
  return gap_starts;
}

// Returns the median of the open interval, without the times that are evidently wrong, or 0.
int64_t EventTimeSampler::compute_interval_time(const StreamSamples& stream, int64_t now_ms) const {
  if (stream.samples.empty()) return 0;
  std::vector<int64_t> times = stream.samples;
  std::erase_if(times, [&](int64_t time_ms) { return time_ms > now_ms + clock_tolerance_ms; });
  // A stream that has only future events can do no better than follow the clock.
  if (times.empty()) return stream.last_ms == 0 ? now_ms : 0;
  if (std::ranges::max(times) >= now_ms - clock_tolerance_ms) {
    std::erase_if(times, [&](int64_t time_ms) { return time_ms < now_ms - stale_event_age_ms; });
  }
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

// Returns 0 until more than half of the window is filled.
int64_t EventTimeSampler::compute_lagging_time(const StreamSamples& stream, int64_t now_ms) const {
  if (stream.medians.size() <= window_size / 2) return 0;
  std::vector<int64_t> medians = stream.medians;
  std::ranges::sort(medians, std::greater());
  const int64_t open_time_ms = compute_interval_time(stream, now_ms);
  return std::min(medians[window_size / 2],
                  open_time_ms != 0 ? open_time_ms : stream.medians.back());
}

void EventTimeSampler::close_interval(int64_t now_ms) {
  future_limit_ms_ = now_ms + clock_tolerance_ms;
  for (auto& [stream_id, stream] : streams_) {
    if (const int64_t time_ms = compute_interval_time(stream, now_ms); time_ms != 0) {
      if (stream.medians.size() == window_size) stream.medians.erase(stream.medians.begin());
      stream.medians.push_back(time_ms);
    }
    if (++stream.idle_interval_count > max_idle_interval_count) {
      if (!stream.is_in_batch) stream.medians.clear();  // evicts the stream
      if (!stream.samples.empty()) stream.last_ms = 0;  // it has only future events now
    }
    stream.samples.clear();
    stream.record_count = 0;
  }
  cached_stream_ = nullptr;
  std::erase_if(streams_, [](const auto& entry) {
    return entry.second.medians.empty() && !entry.second.is_in_batch;
  });
}

BatchEventTimes EventTimeSampler::take_batch_times(int64_t now_ms) {
  const std::vector<int64_t> gap_starts = list_gap_starts();
  const auto compute_drained_time = [&](const StreamSamples& stream) -> int64_t {
    if (stream.last_ms == 0) return cells_.empty() ? now_ms : 0;
    const auto gap_start = std::ranges::lower_bound(gap_starts, stream.last_ms);
    // The cell of `last_ms` may have been evicted.
    const bool has_cell = gap_start != gap_starts.end() && stream.last_ms >= cells_.begin()->first;
    return has_cell ? *gap_start : stream.last_ms;
  };
  BatchEventTimes times{.rolled_at_ms = now_ms};
  for (auto& [stream_id, stream] : streams_) {
    if (!std::exchange(stream.is_in_batch, false)) continue;
    times.stream_times[stream_id] = {std::min(compute_lagging_time(stream, now_ms), now_ms),
                                     std::min(compute_drained_time(stream), now_ms)};
  }
  return times;
}

}  // namespace runnel::hdfs_bucket
