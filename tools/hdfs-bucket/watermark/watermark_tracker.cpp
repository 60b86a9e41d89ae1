#include "tools/hdfs-bucket/watermark/watermark_tracker.hpp"

#include <algorithm>

namespace runnel::hdfs_bucket {
namespace {

// Dropped records are acknowledged but not published, and a retired stream has no position.
uint64_t get_delivered_position(const BacklogReport::StreamBacklog& backlog,
                                const Positions& published) {
  return std::max(backlog.acked_position, get_position(published, backlog.stream));
}

bool is_lagging(const BacklogReport::StreamBacklog& backlog, const Positions& published) {
  return get_position(published, backlog.stream) < backlog.end_position;
}

int64_t get_lagging_time(const WatermarkState& state, StreamId stream) {
  const auto entry = state.stream_times.find(stream);
  return entry == state.stream_times.end() ? 0 : entry->second.lagging_ms;
}

// Returns the maximum time among the streams that do not lag.
int64_t compute_max_drained_time(const WatermarkState& state, const Positions& published,
                                 const std::vector<BacklogReport>& reports) {
  auto drained_streams = state.stream_times;
  for (const BacklogReport& report : reports) {
    for (const auto& backlog : report.lagging_streams) {
      if (is_lagging(backlog, published)) drained_streams.erase(backlog.stream);
    }
  }
  int64_t max_time_ms = 0;
  for (const auto& [stream, times] : drained_streams) {
    max_time_ms = std::max(max_time_ms, times.drained_ms);
  }
  return max_time_ms;
}

std::vector<uint64_t> list_stored_sources(const WatermarkState& state) {
  std::vector<uint64_t> source_ids;
  source_ids.reserve(state.source_watermarks.size());
  for (const auto& [source_id, source] : state.source_watermarks) source_ids.push_back(source_id);
  return source_ids;
}

void remove_unstored_sources(const WatermarkPlan& plan, WatermarkState& state) {
  for (const uint64_t source_id : plan.unstored_source_ids)
    state.source_watermarks.erase(source_id);
}

}  // namespace

WatermarkPlan WatermarkTracker::plan_update(const WatermarkState& state, const Positions& published,
                                            const BacklogPollResult& poll_result) {
  const int64_t now_ms = poll_result.request_time_ms;
  WatermarkPlan plan{now_ms, compute_max_drained_time(state, published, poll_result.reports)};
  WatermarkState next_state = state;
  next_state.update_max_event_time(plan.max_event_time_ms, now_ms);
  std::set<uint64_t> own_source_ids;
  for (const BacklogReport& report : poll_result.reports) {
    own_source_ids.insert(report.source_id);
    const SourceWatermark source = compute_source_watermark(report, next_state, published, now_ms);
    const bool has_finished = report.is_final && targets_[report.source_id].empty();
    plan.source_watermarks[report.source_id] = has_finished ? std::nullopt : std::optional(source);
    bool is_stored = state.source_watermarks.contains(report.source_id);
    for (const uint64_t former_id : report.former_source_ids) {
      plan.source_watermarks.try_emplace(former_id, std::nullopt);
      is_stored |= state.source_watermarks.contains(former_id);
    }
    if (!poll_result.is_attached && !is_stored) plan.unstored_source_ids.insert(report.source_id);
  }
  if (!poll_result.is_attached) plan.expected_source_ids = list_stored_sources(state);
  apply_reports(plan, next_state);

  plan.status = stall_detector_.check_state(next_state, own_source_ids, now_ms);
  for (const auto& [source_id, source] : state.source_watermarks) {
    if (!next_state.source_watermarks.contains(source_id) &&
        !plan.source_watermarks.contains(source_id))
      plan.status.expired_sources.push_back(source);
  }
  for (const auto& [directory, end_ms] : next_state.open_directories) {
    if (!options_.is_due(end_ms, plan.status.watermark_ms)) continue;
    plan.due_directories.push_back(directory);
    plan.max_due_end_ms = std::max(plan.max_due_end_ms, end_ms);
  }
  remove_unstored_sources(plan, next_state);
  plan.should_commit =
      !plan.due_directories.empty() || has_significant_change(state, next_state, now_ms);
  return plan;
}

bool WatermarkTracker::apply_plan(const WatermarkPlan& plan, WatermarkState& state) const {
  if (plan.expected_source_ids && plan.expected_source_ids != list_stored_sources(state))
    return false;
  apply_reports(plan, state);
  const int64_t watermark_ms = state.compute_watermark(plan.request_time_ms);
  if (!plan.due_directories.empty() && !options_.is_due(plan.max_due_end_ms, watermark_ms))
    return false;
  remove_unstored_sources(plan, state);
  for (const std::string& directory : plan.due_directories) state.open_directories.erase(directory);
  return true;
}

// A busy stream lags in every report. Once it is delivered up to its end position of an earlier
// report, all that it had then is published, as if it had been drained. So it takes the idle
// watermark of that report, whatever its event times are: they may be missing, or come from a
// sender with a slow clock.
WatermarkTracker::CatchUpTarget WatermarkTracker::compute_next_target(
    const BacklogReport::StreamBacklog& backlog, uint64_t delivered_position,
    int64_t idle_watermark_ms, const CatchUpTargets& previous_targets) {
  const CatchUpTarget new_target{backlog.end_position, idle_watermark_ms};
  const auto entry = previous_targets.find(backlog.stream);
  // Id 0 stands for any stream that has no id yet, so it cannot be matched between reports.
  if (backlog.stream == 0 || entry == previous_targets.end()) return new_target;
  const CatchUpTarget& previous = entry->second;
  if (previous.end_position == BacklogReport::unknown_end) return new_target;
  if (delivered_position < previous.end_position) return previous;
  return {backlog.end_position, idle_watermark_ms, previous.idle_watermark_ms};
}

// Returns the minimum over the lagging streams in `report`, or the idle watermark if that is lower.
SourceWatermark WatermarkTracker::compute_source_watermark(const BacklogReport& report,
                                                           const WatermarkState& state,
                                                           const Positions& published,
                                                           int64_t request_time_ms) {
  const int64_t idle_watermark_ms = state.compute_idle_watermark(request_time_ms);
  SourceWatermark source{idle_watermark_ms, request_time_ms, host_, report.description};
  CatchUpTargets& targets = targets_[report.source_id];
  const CatchUpTargets previous_targets = std::exchange(targets, {});
  for (const auto& backlog : report.lagging_streams) {
    if (!is_lagging(backlog, published)) continue;
    const CatchUpTarget& target = targets[backlog.stream] = compute_next_target(
        backlog, get_delivered_position(backlog, published), idle_watermark_ms, previous_targets);
    const int64_t stream_watermark_ms =
        std::max(get_lagging_time(state, backlog.stream), target.reached_watermark_ms);
    if (stream_watermark_ms >= source.watermark_ms) continue;
    source.watermark_ms = stream_watermark_ms;
    source.slowest_stream = backlog.description;
  }
  return source;
}

void WatermarkTracker::apply_reports(const WatermarkPlan& plan, WatermarkState& state) const {
  state.update_max_event_time(plan.max_event_time_ms, plan.request_time_ms);
  std::erase_if(state.source_watermarks, [&](const auto& entry) {
    return entry.second.updated_at_ms < plan.request_time_ms - options_.forget_after.count();
  });
  for (const auto& [source_id, source] : plan.source_watermarks) {
    if (source) {
      state.source_watermarks[source_id] = *source;
    } else {
      state.source_watermarks.erase(source_id);
    }
  }
}

// An idle pipeline appends an entry only if other writers would act on the change, or would
// otherwise consider its source dead.
bool WatermarkTracker::has_significant_change(const WatermarkState& before,
                                              const WatermarkState& after, int64_t now_ms) const {
  if (before.source_watermarks.size() != after.source_watermarks.size() ||
      before.max_event_time_ms != after.max_event_time_ms) {
    return true;
  }
  return std::ranges::any_of(after.source_watermarks, [&](const auto& entry) {
    const auto previous = before.source_watermarks.find(entry.first);
    return previous == before.source_watermarks.end() ||
           needs_update(previous->second, entry.second, after, now_ms);
  });
}

bool WatermarkTracker::needs_update(const SourceWatermark& previous, const SourceWatermark& current,
                                    const WatermarkState& state, int64_t now_ms) const {
  const Duration age = std::chrono::abs(Duration(current.updated_at_ms - previous.updated_at_ms));
  if (age > std::min(max_renewal_interval, options_.forget_after / 4)) return true;
  // A lower watermark also protects the directories that other writers have yet to open.
  if (Duration(previous.watermark_ms - current.watermark_ms) > options_.complete_after) return true;
  // The members of a group share one watermark, so not each of them has to renew it.
  const bool should_renew_if_blocking = age > options_.get_poll_interval() / 2;
  const int64_t idle_watermark_ms = state.compute_idle_watermark(now_ms);
  return std::ranges::any_of(state.open_directories, [&](const auto& directory) {
    const int64_t end_ms = directory.second;
    return options_.is_due(end_ms, previous.watermark_ms) !=
               options_.is_due(end_ms, current.watermark_ms) ||
           (should_renew_if_blocking &&
            options_.is_blocked(end_ms, current.watermark_ms, idle_watermark_ms));
  });
}

}  // namespace runnel::hdfs_bucket
