// The delivering half of a spool: it writes the records to stdout with cursors, and frees their
// space when the sink acknowledges them. Stdout is written in the background, so no call but
// finish_output() blocks.
#pragma once

#include "common/stream/source_driver.hpp"
#include "tools/ev-spool/backlog_reporter.hpp"
#include "tools/ev-spool/spool_writer.hpp"

namespace runnel::ev_spool {

inline constexpr MetricDescriptor spool_size_metric{"spool_bytes",
                                                    "Stored bytes that no sink has acknowledged"};

class SpoolOutput final : public Checkpointer {
 public:
  // `local_writer` is the writer of this process, or null. `source` is called by the driver.
  SpoolOutput(StageContext& context, SpoolDirectory& directory, Source& source,
              SpoolWriter* local_writer);

  SourceDriver& get_driver() { return driver_; }

  // Writes a bounded number of records. Returns when to call it again, unless the driver's wakeup
  // descriptor is notified earlier.
  Clock::time_point emit_records();
  // These two describe the last emit_records().
  bool is_all_emitted() const { return is_all_emitted_; }
  bool is_fully_delivered() { return is_all_emitted_ && get_tracker().is_fully_acked(); }
  Clock::time_point get_last_ack_time() const { return last_ack_time_; }

  // After a shutdown request the driver no longer iterates, and this replaces an iteration. It
  // emits the backlog only if `should_emit`. Returns when to call it again.
  Clock::time_point run_shutdown_step(bool should_emit);
  // Writes JSON `lines` that could not be stored. Those that the sink does not acknowledge are
  // reported as lost.
  void emit_unstored_lines(std::string_view lines);

  // After a shutdown request, emits the backlog for a few seconds more. Then closes stdout, and
  // waits for the last acks.
  void finish_output();
  // Saves the last acks, which an exception may have left unsaved. Then reports a loss of unstored
  // lines and, after a shutdown request, what stays in the spool.
  void report_undelivered_records();

  void apply_acks(const Positions& acks) override;
  std::optional<Duration> get_checkpoint_interval() const override;
  void save_checkpoint(CheckpointReason reason) override;
  BacklogReport build_backlog_report() override;

 private:
  AckTracker& get_tracker() { return driver_.get_ack_tracker(); }
  void poll_spool();
  void emit_batch();
  void request_sink_commit();
  void retire_finished_streams();
  bool has_remote_writer() const;

  StageContext& context_;
  SpoolDirectory& directory_;
  SpoolWriter* local_writer_;
  Gauge& spool_depth_;
  AgeGauge& last_ack_age_;
  StallWatch ack_watch_;
  SpoolReader reader_;
  BacklogReporter backlog_reporter_;
  SourceDriver driver_;
  Output& output_ = driver_.get_output();
  std::set<StreamId> retired_streams_;  // those that the state still lists
  bool is_all_emitted_ = false;
  bool has_paused_writer_ = false;
  Clock::time_point next_poll_time_;
  Clock::time_point last_change_time_ = Clock::now();
  Clock::time_point last_ack_time_;
  // The stream of emit_unstored_lines(). No other run can write it, so its id need not be stored.
  StreamId unstored_stream_;
  uint64_t unstored_count_ = 0;
  uint64_t unstored_acked_count_ = 0;
};

}  // namespace runnel::ev_spool
