// Turns backlog reports into updates of the WatermarkState, and decides which directories are due
// for _SUCCESS. watermark_state.hpp defines the watermark.
//
// It does no I/O and reads no clock: the state, the reports and the time are all arguments. An
// update has two steps, because other writers may change the state before this one's entry is
// appended. plan_update() runs once for each poll, and apply_plan() once for each attempt to
// append.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"
#include "common/delivery/backlog_report.hpp"
#include "tools/hdfs-bucket/watermark/stall_detector.hpp"

namespace runnel::hdfs_bucket {

// The responses of all sources to one round of backlog requests.
struct BacklogPollResult {
  int64_t request_time_ms = 0;
  std::vector<BacklogReport> reports;
  // False before the first record. The sources then do not know this writer as their sink, and
  // would not tell it when they finish. So their watermarks are updated, but none is added.
  bool is_attached = true;
};

struct WatermarkPlan {
  int64_t request_time_ms = 0;
  int64_t max_event_time_ms = 0;
  // By source id. A source that has finished, or has a new id, has nullopt, and is removed.
  std::map<uint64_t, std::optional<SourceWatermark>> source_watermarks;
  std::set<uint64_t> unstored_source_ids;  // their watermarks count only for this plan
  // If set, the plan is valid only while exactly these sources have a stored watermark.
  std::optional<std::vector<uint64_t>> expected_source_ids;
  std::vector<std::string> due_directories;
  int64_t max_due_end_ms = 0;
  bool should_commit = false;  // false if no writer would act differently after the update
  WatermarkStatus status;
};

class WatermarkTracker {
 public:
  // `host` is stored with each source's watermark.
  WatermarkTracker(const WatermarkOptions& options, std::string host)
      : options_(options), host_(std::move(host)), stall_detector_(options) {}

  // `state` and `published` are those of the newest entry.
  WatermarkPlan plan_update(const WatermarkState& state, const Positions& published,
                            const BacklogPollResult& poll_result);

  // Applies `plan` to `state`, and closes its due directories. Returns false if another writer has
  // invalidated it, as by lowering the watermark. The caller then discards `state`, and plans
  // again.
  bool apply_plan(const WatermarkPlan& plan, WatermarkState& state) const;

 private:
  // The end position of a lagging stream in an earlier report, and the times at that report.
  struct CatchUpTarget {
    uint64_t end_position;
    int64_t idle_watermark_ms;
    int64_t reached_watermark_ms = 0;  // the idle watermark of the last target that was reached
  };

  using CatchUpTargets = std::map<StreamId, CatchUpTarget>;

  static CatchUpTarget compute_next_target(const BacklogReport::StreamBacklog& backlog,
                                           uint64_t delivered_position, int64_t idle_watermark_ms,
                                           const CatchUpTargets& previous_targets);
  SourceWatermark compute_source_watermark(const BacklogReport& report, const WatermarkState& state,
                                           const Positions& published, int64_t request_time_ms);
  void apply_reports(const WatermarkPlan& plan, WatermarkState& state) const;
  bool has_significant_change(const WatermarkState& before, const WatermarkState& after,
                              int64_t now_ms) const;
  bool needs_update(const SourceWatermark& previous, const SourceWatermark& current,
                    const WatermarkState& state, int64_t now_ms) const;

  WatermarkOptions options_;
  std::string host_;
  std::map<uint64_t, CatchUpTargets> targets_;  // by source id
  StallDetector stall_detector_;
};

}  // namespace runnel::hdfs_bucket
