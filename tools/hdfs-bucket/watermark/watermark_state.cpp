#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

#include "common/base/clock.hpp"

namespace runnel::hdfs_bucket {

void WatermarkState::add_known_sources(const std::set<uint64_t>& source_ids, int64_t now_ms) {
  // A coarse time is enough for eviction, and a batch of skipped records then changes nothing.
  constexpr int64_t renewal_interval_ms = Duration(std::chrono::hours(1)).count();
  for (const uint64_t source_id : source_ids) {
    int64_t& committed_at_ms = known_sources.try_emplace(source_id, now_ms).first->second;
    if (now_ms - committed_at_ms > renewal_interval_ms) committed_at_ms = now_ms;
  }
  while (known_sources.size() > max_known_sources) {
    known_sources.erase(std::ranges::min_element(known_sources, {},
                                                 [](const auto& entry) { return entry.second; }));
  }
}

std::set<uint64_t> WatermarkState::get_source_ids() const {
  std::set<uint64_t> source_ids;
  for (const auto& [source_id, committed_at_ms] : known_sources) source_ids.insert(source_id);
  for (const auto& [source_id, source] : source_watermarks) source_ids.insert(source_id);
  return source_ids;
}

void WatermarkState::add_open_directory(const std::string& directory, int64_t bucket_end_ms) {
  int64_t& end_ms = open_directories[directory];
  end_ms = std::max(end_ms, bucket_end_ms);
}

void WatermarkState::update_max_event_time(int64_t event_time_ms, int64_t now_ms) {
  const int64_t capped_ms = std::min(event_time_ms, now_ms);
  if (capped_ms <= max_event_time_ms) return;
  max_event_time_ms = capped_ms;
  max_event_time_updated_at_ms = now_ms;
}

void WatermarkState::add_batch_times(const BatchEventTimes& times,
                                     const Positions& committed_positions) {
  for (const auto& [stream, batch_times] : times.stream_times) {
    if (!committed_positions.contains(stream)) continue;
    StreamEventTimes& stored_times = stream_times[stream];
    if (batch_times.drained_ms != 0) stored_times.drained_ms = batch_times.drained_ms;
    // A writer that has just taken over the stream has no estimate yet, and can only lower it.
    stored_times.lagging_ms = batch_times.lagging_ms != 0
                                  ? batch_times.lagging_ms
                                  : std::min(stored_times.lagging_ms, stored_times.drained_ms);
    update_max_event_time(batch_times.lagging_ms, times.rolled_at_ms);
  }
}

void WatermarkState::remove_retired_streams(const Positions& positions) {
  std::erase_if(stream_times, [&](const auto& stream) {
    return !positions.contains(stream.first) && stream.second.drained_ms <= max_event_time_ms;
  });
}

int64_t WatermarkState::compute_idle_watermark(int64_t now_ms) const {
  if (max_event_time_ms == 0) return 0;
  const int64_t idle_time_ms = std::max<int64_t>(now_ms - max_event_time_updated_at_ms, 0);
  return std::min(now_ms, max_event_time_ms + idle_time_ms);
}

int64_t WatermarkState::compute_watermark(int64_t now_ms) const {
  int64_t watermark_ms = compute_idle_watermark(now_ms);
  for (const auto& [source_id, source] : source_watermarks) {
    watermark_ms = std::min(watermark_ms, source.watermark_ms);
  }
  return watermark_ms;
}

}  // namespace runnel::hdfs_bucket
