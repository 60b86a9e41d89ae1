#include "tools/ev-spool/spool_output.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "tools/ev-spool/poll_schedule.hpp"

namespace runnel::ev_spool {
namespace {

// Emitting pauses after this many records, so that it cannot starve the input.
constexpr int max_records_per_iteration = 1000;
constexpr Duration max_drain_duration = std::chrono::seconds(5);
constexpr Duration count_timeout = std::chrono::seconds(2);

}  // namespace

SpoolOutput::SpoolOutput(StageContext& context, SpoolDirectory& directory, Source& source,
                         SpoolWriter* local_writer)
    : context_(context),
      directory_(directory),
      local_writer_(local_writer),
      spool_depth_(context.metrics.register_gauge(spool_size_metric)),
      last_ack_age_(context.metrics.register_age_gauge(last_commit_age)),
      ack_watch_(context.stalls),
      reader_(context, directory),
      backlog_reporter_(std::filesystem::absolute(directory.get_path())),
      driver_(context, source, {}, SourceDriver::OutputMode::background),
      unstored_stream_(generate_random_number()) {
  driver_.enable_acks(*this);
  last_ack_age_.reset_age();
  get_tracker().listen_as_source(directory.get_state().source_id);
}

Clock::time_point SpoolOutput::emit_records() {
  const Clock::time_point now = Clock::now();
  // Only a poll can show that all is emitted, so one precedes each batch that may be the last.
  const bool should_poll = is_all_emitted_ || now >= next_poll_time_;
  if (should_poll) poll_spool();
  emit_batch();
  if (is_all_emitted_ && !should_poll) {
    poll_spool();
    emit_batch();
  }
  request_sink_commit();
  return is_all_emitted_ || output_.is_buffer_full() ? next_poll_time_ : WaitRequest::immediately;
}

void SpoolOutput::poll_spool() {
  const Clock::time_point now = Clock::now();
  if (reader_.poll_segments()) last_change_time_ = now;
  has_paused_writer_ = directory_.get_flags().is_set_for_any_stream(ProcessFlag::writer_paused);
  spool_depth_.set_value(reader_.get_unacked_size());
  const bool is_alone = local_writer_ != nullptr && !has_remote_writer() && !has_paused_writer_;
  next_poll_time_ =
      is_alone ? now + checkpoint_interval : compute_next_poll_time(last_change_time_, now);
}

bool SpoolOutput::has_remote_writer() const {
  return std::ranges::any_of(directory_.get_state().writers, [this](const auto& writer) {
    return writer.second == 0 && writer.first != local_writer_->get_stream_id();
  });
}

void SpoolOutput::emit_batch() {
  output_.flush_buffer();
  is_all_emitted_ = false;
  AckTracker& tracker = get_tracker();
  for (int i = 0; i < max_records_per_iteration && !output_.is_buffer_full(); ++i) {
    Record* const record = reader_.read_next_record();
    is_all_emitted_ = record == nullptr;
    if (is_all_emitted_) return output_.flush_buffer();
    tracker.assign_cursor(*record, reader_.get_stream_id(), reader_.get_position());
    output_.write_record(*record);
  }
}

// A sink may hold records for minutes, so a missing ack is a stall only while a writer is paused.
void SpoolOutput::request_sink_commit() {
  if (!has_paused_writer_ || get_tracker().is_fully_acked()) return ack_watch_.end_wait();
  get_tracker().request_commit();
  if (!is_all_emitted_ || !output_.is_drained()) return ack_watch_.end_wait();
  ack_watch_.begin_wait(fmt::format(
      "an ack from the sink: {} is full, and all its records are written; if a later stage drops "
      "records, filter before the spool",
      directory_.get_path().string()));
}

Clock::time_point SpoolOutput::run_shutdown_step(bool should_emit) {
  driver_.get_wakeup_fd().reset_counter();
  apply_acks(get_tracker().take_acks());
  if (has_paused_writer_) save_checkpoint(CheckpointReason::timer);
  if (should_emit) return emit_records();
  output_.flush_buffer();
  return Clock::now() + checkpoint_interval;
}

void SpoolOutput::emit_unstored_lines(std::string_view lines) {
  for (const std::string_view line : split_text(lines, '\n')) {
    Record* const record = line.empty() ? nullptr : reader_.parse_line(line);
    if (record == nullptr) continue;
    get_tracker().assign_cursor(*record, unstored_stream_, ++unstored_count_);
    output_.write_record(*record);
  }
}

void SpoolOutput::finish_output() {
  const ShutdownToken& shutdown = context_.shutdown;
  const Clock::time_point deadline =
      std::min(Clock::now() + std::min(max_drain_duration, shutdown.get_timeout() / 4),
               shutdown.get_deadline(ShutdownPhase::service));
  while (shutdown.is_requested() && Clock::now() < deadline) {
    const Clock::time_point next_step_time = run_shutdown_step(true);
    if (is_all_emitted_) break;
    shutdown.wait_for_descriptor(driver_.get_wakeup_fd().get_descriptor(),
                                 std::min(next_step_time, deadline), ShutdownPhase::pipeline);
  }
  if (unstored_count_ > 0) get_tracker().retire_stream(unstored_stream_);
  driver_.finish_output();
  reader_.throw_if_unreadable();
}

void SpoolOutput::report_undelivered_records() {
  apply_acks(get_tracker().take_acks());
  save_checkpoint(CheckpointReason::end_of_output);
  const std::string path = directory_.get_path();
  if (unstored_acked_count_ < unstored_count_) {
    context_.data_loss.report_loss(
        {.source = "the input of " + path,
         .amount = unstored_count_ - unstored_acked_count_,
         .cause = "the disk was full at the stop, and no sink acknowledged them"});
  }
  if (!context_.shutdown.is_requested()) return;
  const uint64_t size = reader_.get_unacked_size();
  if (size == 0) return;
  const auto record_count = reader_.count_unacked_records(Clock::now() + count_timeout);
  log::warning("stopped with {} in {}, which the next run delivers",
               record_count ? format_count(*record_count, "unacknowledged record")
                            : format_count(size, "unacknowledged byte"),
               path);
}

void SpoolOutput::apply_acks(const Positions& acks) {
  if (acks.empty()) return;
  reader_.apply_acks(acks);
  unstored_acked_count_ = std::max(unstored_acked_count_, get_position(acks, unstored_stream_));
  last_change_time_ = last_ack_time_ = Clock::now();
  last_ack_age_.reset_age();
  ack_watch_.end_wait();
  spool_depth_.set_value(reader_.get_unacked_size());
}

// Only a checkpoint frees space, so a full spool does not wait for the timer.
std::optional<Duration> SpoolOutput::get_checkpoint_interval() const {
  return has_paused_writer_ ? Duration::zero() : checkpoint_interval;
}

void SpoolOutput::save_checkpoint(CheckpointReason reason) {
  if (reason == CheckpointReason::end_of_output) reader_.poll_segments();
  try {
    if (reader_.save_checkpoint() && local_writer_ != nullptr) local_writer_->schedule_poll();
    retire_finished_streams();
  } catch (const DiskFullError& error) {
    log::write_rate_limited("checkpoint", "{}; a restart would deliver acknowledged records again",
                            error.what());
  }
}

// The tracker queues a retirement until a sink attaches, so only then may the state drop the
// stream. After the end of the output the sink may be exiting, so the next run retires the rest.
void SpoolOutput::retire_finished_streams() {
  if (!driver_.is_output_closed()) {
    for (const StreamId stream : directory_.get_state().list_retirable_streams()) {
      if (retired_streams_.insert(stream).second) get_tracker().retire_stream(stream);
    }
  }
  if (retired_streams_.empty() || get_tracker().get_sink_state().connection_state ==
                                      SinkState::ConnectionState::never_connected) {
    return;
  }
  directory_.update_state([this](SpoolState& state) {
    std::erase_if(state.streams,
                  [&](StreamId stream) { return retired_streams_.contains(stream); });
  });
  retired_streams_.clear();
}

BacklogReport SpoolOutput::build_backlog_report() {
  // The flags are read first, so that a writer that resumes meanwhile shows by its new records.
  const ProcessFlags& flags = directory_.get_flags();
  const bool has_paused_writer = flags.is_set_for_any_stream(ProcessFlag::writer_paused);
  std::set<StreamId> busy_writers;
  for (const auto& [stream, seconds] : directory_.get_state().writers) {
    if (flags.is_set(ProcessFlag::writer_paused, stream)) busy_writers.insert(stream);
  }
  if (has_paused_writer && busy_writers.empty()) busy_writers.insert(0);
  if (local_writer_ != nullptr && !local_writer_->is_synced()) {
    busy_writers.insert(local_writer_->get_stream_id());
  }
  poll_spool();
  if (!driver_.is_output_closed() && !context_.shutdown.is_requested()) emit_batch();
  BacklogReport report = backlog_reporter_.build_report(
      directory_.get_state(), reader_.get_stream_progress(), busy_writers, Clock::now());
  report.has_other_input =
      std::ranges::any_of(directory_.get_state().writers, [this](const auto& writer) {
        return local_writer_ == nullptr || writer.first != local_writer_->get_stream_id();
      });
  return report;
}

}  // namespace runnel::ev_spool
