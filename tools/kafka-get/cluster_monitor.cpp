#include "tools/kafka-get/cluster_monitor.hpp"

#include <algorithm>

#include "common/log/log.hpp"

namespace runnel::kafka_get {
namespace {

// With StallMonitor::report_delay, a partition that loses its leader is named within 15 s.
constexpr Duration layout_refresh_interval{3000};
constexpr Duration query_retry_delay{300};
// An exit waits for the request in progress.
constexpr Duration monitor_request_timeout{2000};

template <class Map>
PartitionOffsets make_targets(const Map& partitions, int64_t target) {
  PartitionOffsets targets;
  for (const auto& entry : partitions) targets[entry.first] = target;
  return targets;
}

// Removes the partitions of `targets` that are not in `offsets`, so that they are retried.
void erase_unanswered(const PartitionOffsets& targets, const PartitionOffsets& offsets,
                      ClusterMonitor::Ranges& ranges) {
  for (const auto& [partition, target] : targets) {
    if (!offsets.contains(partition)) ranges.erase(partition);
  }
}

}  // namespace

ClusterMonitor::ClusterMonitor(ClusterMetadata& cluster, ClusterLayout layout,
                               const EventFd& wakeup_fd)
    : cluster_(cluster),
      wakeup_fd_(wakeup_fd),
      layout_(std::move(layout)),
      thread_([this](const std::stop_token& stop) { run_loop(stop); }) {}

void ClusterMonitor::submit_queries(const Queries& queries) {
  if (queries.empty()) return;
  const std::scoped_lock lock(mutex_);
  ++submit_count_;
  for (const auto& [partition, query] : queries) {
    pending_[partition] = {query, submit_count_, get_epoch_millis()};
    update_.ranges.erase(partition);
  }
  condition_.notify_one();
}

ClusterMonitor::Update ClusterMonitor::take_update() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(update_, {});
}

void ClusterMonitor::run_loop(const std::stop_token& stop) {
  Clock::time_point refresh_time = Clock::now() + layout_refresh_interval;
  for (uint64_t seen_count = 0;;) {
    std::unique_lock lock(mutex_);
    condition_.wait_until(lock, stop, refresh_time, [&] { return submit_count_ != seen_count; });
    seen_count = submit_count_;
    lock.unlock();
    if (!stop.stop_requested() && Clock::now() >= refresh_time) {
      refresh_layout();
      refresh_time = Clock::now() + layout_refresh_interval;
    }
    if (stop.stop_requested()) return;
    if (!answer_queries()) refresh_time = std::min(refresh_time, Clock::now() + query_retry_delay);
  }
}

void ClusterMonitor::refresh_layout() {
  std::optional<ClusterLayout> layout = cluster_.query_layout(monitor_request_timeout);
  if (!layout) return;
  layout_ = *layout;
  const std::scoped_lock lock(mutex_);
  update_.layout = std::move(layout);
  wakeup_fd_.notify_waiters();
}

// Returns whether no query remains.
bool ClusterMonitor::answer_queries() {
  std::unique_lock lock(mutex_);
  const uint64_t sequence_number = submit_count_;
  Queries queries;
  for (auto& [partition, pending] : pending_) {
    queries[partition] = pending.query;
    // This applies to the retries only.
    pending.query.since_ms = pending.query.since_ms.value_or(pending.submit_time_ms);
  }
  lock.unlock();
  const Ranges ranges = query_ranges(queries);
  lock.lock();
  for (const auto& [partition, range] : ranges) {
    if (pending_.at(partition).sequence_number > sequence_number) continue;
    pending_.erase(partition);
    update_.ranges[partition] = range;
  }
  if (!ranges.empty()) wakeup_fd_.notify_waiters();
  return pending_.empty();
}

ClusterMonitor::Ranges ClusterMonitor::query_ranges(const Queries& queries) {
  const PartitionOffsets lows = cluster_.query_offsets(
      layout_, make_targets(queries, RD_KAFKA_OFFSET_BEGINNING), monitor_request_timeout);
  const PartitionOffsets ends = cluster_.query_offsets(
      layout_, make_targets(lows, RD_KAFKA_OFFSET_END), monitor_request_timeout);
  Ranges ranges;
  for (const auto& [partition, end] : ends) {
    const int64_t low = lows.at(partition);
    const size_t partition_count = layout_.topics.at(partition.first).leader_ids.size();
    if (low <= end) ranges[partition] = {low, end, end, low, static_cast<int32_t>(partition_count)};
  }
  resolve_start_offsets(queries, ranges);
  resolve_high_watermarks(queries, ranges);
  resolve_compaction(queries, ranges);
  return ranges;
}

void ClusterMonitor::resolve_start_offsets(const Queries& queries, Ranges& ranges) {
  using Kind = StartOffset::Kind;
  PartitionOffsets times;
  for (auto& [partition, range] : ranges) {
    const LogRangeQuery& query = queries.at(partition);
    const auto [kind, value] = query.start_offset;
    if (kind == Kind::before_end) {
      range.start_offset = std::max(range.low, range.stable_end - value);
      if (query.since_ms) times[partition] = *query.since_ms;
    } else if (kind == Kind::time) {
      range.start_offset = range.stable_end;
      times[partition] = value;
    } else if (kind == Kind::offset) {
      range.start_offset = std::clamp(value, range.low, range.stable_end);
      if (range.start_offset == value) continue;
      log::write_rate_limited(
          "range", "-o {} is outside the offsets {} to {} of {}; starting at {}", value, range.low,
          range.stable_end, describe_partition(partition), range.start_offset);
    }
  }
  const PartitionOffsets offsets = cluster_.query_offsets(layout_, times, monitor_request_timeout);
  erase_unanswered(times, offsets, ranges);
  for (const auto& [partition, offset] : offsets) {
    LogRange& range = ranges.at(partition);
    if (offset >= 0) range.start_offset = std::min(range.start_offset, offset);
  }
}

void ClusterMonitor::resolve_high_watermarks(const Queries& queries, Ranges& ranges) {
  PartitionOffsets targets;
  for (const auto& [partition, range] : ranges) {
    if (queries.at(partition).expected_end > range.stable_end) targets[partition] = 0;
  }
  if (targets.empty()) return;
  const PartitionOffsets offsets = cluster_.query_high_watermarks(&targets, monitor_request_timeout)
                                       .value_or(ClusterMetadata::HighWatermarks())
                                       .offsets;
  erase_unanswered(targets, offsets, ranges);
  for (const auto& [partition, offset] : offsets) ranges.at(partition).high = offset;
}

void ClusterMonitor::resolve_compaction(const Queries& queries, Ranges& ranges) {
  for (const auto& [partition, query] : queries) {
    if (!query.needs_compaction || !ranges.contains(partition)) continue;
    ranges.at(partition).is_compacted = cluster_.query_compaction(partition.first);
    if (!ranges.at(partition).is_compacted.has_value()) ranges.erase(partition);
  }
}

}  // namespace runnel::kafka_get
