// Periodically collects a backlog report from each source, and one for the records without cursors.
// Each poll also ends an interval of the EventTimeSampler.
// This is the only part of the watermark code that uses sockets and the clock.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/base/clock.hpp"
#include "common/delivery/backlog_client.hpp"
#include "common/process/shutdown.hpp"
#include "tools/hdfs-bucket/watermark/cursorless_backlog.hpp"
#include "tools/hdfs-bucket/watermark/event_time_sampler.hpp"
#include "tools/hdfs-bucket/watermark/steady_wall_clock.hpp"
#include "tools/hdfs-bucket/watermark/watermark_tracker.hpp"

namespace runnel::hdfs_bucket {

class BacklogPoller {
 public:
  BacklogPoller(const ShutdownToken& shutdown, AckSender& ack_sender, StreamId writer_id,
                const WatermarkOptions& options)
      : shutdown_(shutdown),
        options_(options),
        writer_id_(writer_id),
        client_(shutdown, ack_sender),
        cursorless_(writer_id),
        sampler_(options.complete_after, clock_.read_epoch_millis()) {}

  // Polls the sources in `stored_state` until the first record identifies the actual one. After a
  // restart on an idle source, that record may take a long time to arrive.
  void start_polling(const WatermarkState& stored_state);

  void observe_record(const Record& record, bool has_cursor) {
    if (!has_seen_record_) [[unlikely]] {
      handle_first_record(record, has_cursor);
    }
    if (!has_cursor) cursorless_.record_arrival();
  }

  // For each record that is staged in a directory, and so will be published with the next batch.
  void add_event_time(StreamPosition origin, int64_t event_time_ms) {
    sampler_.add_event_time(origin.stream != nullptr ? origin.stream->id : writer_id_,
                            event_time_ms);
  }
  BatchEventTimes take_batch_times() {
    return sampler_.take_batch_times(clock_.read_epoch_millis());
  }

  Clock::time_point get_next_poll_time() const { return next_poll_time_; }

  // Requests the reports if get_next_poll_time() has passed.
  void poll_if_due(bool has_unpublished_cursorless_records);

  // Returns nullopt until every source has responded, and if there is no report.
  std::optional<BacklogPollResult> take_poll_result();

  // For the end of the input, after all records are published. Waits for the reports, with a
  // timeout.
  std::optional<BacklogPollResult> poll_final_reports();

 private:
  void handle_first_record(const Record& record, bool has_cursor);
  void poll_expected_sources(BacklogPollResult& poll_result);
  void detect_replaced_source(BacklogReport& report);

  const ShutdownToken& shutdown_;
  WatermarkOptions options_;
  StreamId writer_id_;
  BacklogClient client_;
  CursorlessBacklog cursorless_;
  SteadyWallClock clock_;
  EventTimeSampler sampler_;
  int64_t last_request_time_ms_ = clock_.read_epoch_millis();
  Clock::time_point start_time_;
  Clock::time_point next_poll_time_ = never;
  std::set<uint64_t> seen_source_ids_;  // those stored at the start, and those reported since
  std::map<uint64_t, SourceWatermark> initial_watermarks_;
  std::optional<BacklogPollResult> pending_result_;
  bool has_seen_record_ = false;
};

}  // namespace runnel::hdfs_bucket
