#include "tools/ev-spool/spool_input.hpp"

#include <algorithm>

#include "common/log/log.hpp"

namespace runnel::ev_spool {
namespace {

constexpr Duration final_read_timeout{1000};

}  // namespace

void SpoolInput::process_events() {
  if (is_finished_) return;
  if (context_.shutdown.is_requested()) writer_.remove_size_limit();
  writer_.process_events();
  if (!has_ended_ || !writer_.is_synced()) return;
  is_finished_ = true;
  writer_.finish_stream(true);
}

void SpoolInput::sync_idle_input() {
  sync_schedule_.record_idle_input();
  const Clock::time_point now = Clock::now();
  if (writer_.is_synced() || now < sync_schedule_.get_idle_sync_time()) return;
  writer_.sync_records();
  sync_schedule_.record_sync(now, Clock::now());
}

void SpoolInput::read_block(IdleOptions idle_options) {
  const std::function<void()> on_idle = std::move(idle_options.idle_callback);
  idle_options.idle_callback = [&] {
    sync_idle_input();
    if (on_idle) on_idle();
  };
  idle_options.deadline = std::min(idle_options.deadline, writer_.get_deadline());
  if (!writer_.is_synced() && writer_.is_storing() && !writer_.is_disk_full())
    idle_options.deadline = std::min(idle_options.deadline, sync_schedule_.get_idle_sync_time());
  has_ended_ = !reader_.read_block(idle_options);
  if (has_ended_) return writer_.sync_records();
  const size_t size = reader_.get_unread_size();
  uint64_t record_count = 0;
  for (; Record* record = reader_.read_next_record(); ++record_count) writer_.add_record(*record);
  if (record_count > 0) sync_schedule_.record_read(Clock::now(), record_count, size);
}

void SpoolInput::store_all_input() {
  for (process_events(); !is_finished_; process_events()) {
    if (can_read()) {
      read_block({.wakeup_fd = writer_.get_descriptor()});
    } else if (is_past_storage_deadline()) {
      abandon_input();
    } else {
      context_.shutdown.wait_for_descriptor(writer_.get_descriptor(), writer_.get_deadline(),
                                            ShutdownPhase::pipeline);
    }
  }
}

void SpoolInput::store_available_input() {
  writer_.remove_size_limit();
  const Clock::time_point deadline = Clock::now() + final_read_timeout;
  bool is_idle = false;
  while (!has_ended_ && !is_idle && Clock::now() < deadline) {
    read_block({.idle_callback = [&] { is_idle = true; }, .deadline = Clock::now()});
  }
  writer_.sync_records();
}

// Records with cursors are replayed, so they are not worth the wait.
bool SpoolInput::is_past_storage_deadline() {
  return context_.shutdown.is_past_deadline(ShutdownPhase::pipeline) ||
         (context_.shutdown.is_requested() && writer_.is_paused() &&
          writer_.get_queue().count_cursorless_records() == 0);
}

void SpoolInput::abandon_input() {
  writer_.stop_storing();
  FrameQueue& queue = writer_.get_queue();
  try {
    const Clock::time_point deadline = Clock::now() + final_read_timeout;
    while (!has_ended_ && Clock::now() < deadline) {
      discarded_count_ += queue.count_cursorless_records();
      queue.take_cursorless_lines();
      read_block({.deadline = deadline});
    }
  } catch (const TemporaryError& error) {  // the input is idle at the shutdown deadline
    log::debug("{}", error.what());
  }
  throw TemporaryError("cannot store the last input in {}: the disk is full",
                       directory_.get_path().string());
}

void SpoolInput::run_guarded(const std::function<void()>& run_stage) {
  try {
    run_stage();
  } catch (const std::exception& stage_error) {
    if (is_finished_) throw;
    try {
      writer_.sync_records();
    } catch (const std::exception& sync_error) {
      report_unstored_records(sync_error.what());
      throw;
    }
    report_unstored_records(writer_.is_disk_full() ? "the disk is full" : stage_error.what());
    writer_.finish_stream(false);
    throw;
  }
}

void SpoolInput::report_unstored_records(std::string_view cause) {
  const uint64_t record_count = discarded_count_ + writer_.get_queue().count_cursorless_records();
  if (record_count == 0) return;
  context_.data_loss.report_loss({.source = "the input of " + directory_.get_path().string(),
                                  .amount = record_count,
                                  .cause = std::string(cause)});
}

}  // namespace runnel::ev_spool
