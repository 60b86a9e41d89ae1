#include "tools/ev-spool/spool.hpp"

#include "tools/ev-spool/spool_input.hpp"
#include "tools/ev-spool/spool_output.hpp"

namespace runnel::ev_spool {
namespace {

// Calls `run_stage`, and then reports what `output` has not delivered, after an exception too.
void run_and_report(SpoolOutput& output, const std::function<void()>& run_stage) {
  try {
    run_stage();
  } catch (const Error&) {
    output.report_undelivered_records();
    throw;
  }
  output.report_undelivered_records();
}

class Follower final : public Source {
 public:
  Follower(StageContext& context, const SpoolOptions& options)
      : directory_(options.directory, SpoolDirectory::Access::deliver, context.stalls),
        output_(context, directory_, *this, nullptr) {}

  void deliver_records() {
    run_and_report(output_, [this] {
      output_.get_driver().run_event_loop();
      output_.finish_output();
    });
  }

  std::optional<WaitRequest> read_input() override {
    return WaitRequest{.deadline = output_.emit_records()};
  }
  bool is_done() override { return false; }

 private:
  SpoolDirectory directory_;
  SpoolOutput output_;
};

class Relay final : public Source {
 public:
  Relay(StageContext& context, const SpoolOptions& options)
      : shutdown_(context.shutdown),
        directory_(options.directory, SpoolDirectory::Access::deliver, context.stalls),
        input_(context, options, directory_),
        output_(context, directory_, *this, &writer_),
        wakeups_{output_.get_driver().get_wakeup_fd().get_descriptor(), writer_.get_descriptor()} {}

  void relay_records() {
    run_and_report(output_, [this] {
      input_.run_guarded([this] { relay_until_input_ends(); });
      output_.finish_output();
    });
  }

  std::optional<WaitRequest> read_input() override {
    input_.process_events();
    const Clock::time_point deadline = output_.emit_records();
    has_emitted_all_input_ = input_.is_finished() && output_.is_all_emitted();
    if (input_.can_read()) {
      read_block(deadline);
      return std::nullopt;
    }
    if (has_emitted_all_input_) return std::nullopt;
    if (input_.is_finished()) return WaitRequest{.deadline = deadline};
    return WaitRequest{.deadline = std::min(deadline, writer_.get_deadline())};
  }
  bool is_done() override { return has_emitted_all_input_; }

 private:
  void relay_until_input_ends() {
    try {
      output_.get_driver().run_event_loop();
      relay_during_shutdown();
    } catch (const BrokenPipeError&) {
      // The records in the input pipe would be lost when this process exits.
      if (!shutdown_.is_requested()) input_.store_available_input();
      if (!shutdown_.is_requested() || !writer_.is_storing()) throw;
      input_.store_all_input();
      throw;
    }
  }

  // Records that are synced because the input is idle end the wait, to be emitted at once.
  void read_block(Clock::time_point deadline) {
    const bool was_synced = writer_.is_synced();
    const auto notify_if_synced = [this, was_synced] {
      if (!was_synced && writer_.is_synced()) output_.get_driver().get_wakeup_fd().notify_waiters();
    };
    input_.read_block({.idle_callback = notify_if_synced,
                       .deadline = deadline,
                       .wakeup_fd = wakeups_.get_descriptor(),
                       .watch_stdout = !shutdown_.is_requested()});
  }

  // The input has priority. Meanwhile the backlog is emitted only to free disk space.
  void relay_during_shutdown() {
    for (input_.process_events(); !input_.is_finished(); input_.process_events()) {
      const Clock::time_point deadline = output_.run_shutdown_step(writer_.is_paused());
      if (input_.can_read()) {
        read_block(deadline);
      } else if (input_.is_past_storage_deadline()) {
        input_.abandon_input();
      } else if (should_bypass_disk()) {
        return bypass_disk();
      } else {
        wait_for_wakeup(std::min(deadline, writer_.get_deadline()));
      }
    }
  }

  // Returns whether delivery is freeing no disk space, although the sink may be healthy. Only a
  // backlog that is too long to wait for is overtaken.
  bool should_bypass_disk() {
    const Duration duration = writer_.get_disk_full_duration();
    const Duration timeout = shutdown_.get_timeout();
    if (output_.is_fully_delivered()) return duration > std::min(Duration(1000), timeout / 8);
    return duration > timeout / 4 && output_.get_last_ack_time() > Clock::now() - timeout / 8;
  }

  void bypass_disk() {
    writer_.stop_storing();
    for (;;) {
      output_.emit_unstored_lines(writer_.get_queue().take_cursorless_lines());
      if (input_.has_ended()) break;
      const Clock::time_point deadline = output_.run_shutdown_step(false);
      input_.process_events();
      if (shutdown_.is_past_deadline(ShutdownPhase::pipeline)) input_.abandon_input();
      if (output_.get_driver().get_output().is_buffer_full()) {
        wait_for_wakeup(deadline);
      } else {
        read_block(deadline);
      }
    }
    writer_.finish_stream(true);
  }

  void wait_for_wakeup(Clock::time_point deadline) {
    shutdown_.wait_for_descriptor(wakeups_.get_descriptor(), deadline, ShutdownPhase::pipeline);
  }

  const ShutdownToken& shutdown_;
  SpoolDirectory directory_;
  SpoolInput input_;
  SpoolWriter& writer_ = input_.get_writer();
  SpoolOutput output_;
  Poller wakeups_;  // of both halves
  bool has_emitted_all_input_ = false;
};

// Returns nullopt if `directory` cannot be listed. A segment may be removed at any time.
std::optional<double> measure_segment_files(const std::filesystem::path& directory) {
  uint64_t total_size = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    std::error_code size_error;
    const uint64_t size = entry->file_size(size_error);
    if (!size_error && entry->path().extension() == ".segment") total_size += size;
  }
  return error ? std::nullopt : std::optional(static_cast<double>(total_size));
}

}  // namespace

void relay_records(StageContext& context, const SpoolOptions& options) {
  Relay(context, options).relay_records();
}

void put_records(StageContext& context, const SpoolOptions& options) {
  SpoolDirectory directory(options.directory, SpoolDirectory::Access::store, context.stalls);
  SpoolInput input(context, options, directory);
  const CallbackMetric spool_size(context.metrics, spool_size_metric,
                                  [&] { return measure_segment_files(options.directory); });
  input.run_guarded([&] { input.store_all_input(); });
}

void follow_spool(StageContext& context, const SpoolOptions& options) {
  Follower(context, options).deliver_records();
}

}  // namespace runnel::ev_spool
