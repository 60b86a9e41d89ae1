#include "common/stream/source_driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace runnel {

SourceDriver::SourceDriver(StageContext& context, Source& source, OutputOptions options,
                           OutputMode mode)
    : context_(context),
      source_(source),
      output_(
          mode == OutputMode::background
              ? Output(context, options, wakeup_fd_.emplace(), watch_stdout_writer(context.stalls))
              : Output(context, options, watch_stdout_writer(context.stalls))) {
  if (wakeup_fd_) poller_.add_descriptor(wakeup_fd_->get_descriptor());
  poller_.watch_shutdown(context.shutdown);
  poller_.watch_stdout();
}

void SourceDriver::enable_acks(Checkpointer& checkpointer) {
  checkpointer_ = &checkpointer;
  if (!wakeup_fd_) poller_.add_descriptor(wakeup_fd_.emplace().get_descriptor());
  ack_tracker_.emplace(context_.shutdown, *wakeup_fd_,
                       [this] { return checkpointer_->build_backlog_report(); });
  output_.set_flush_callback([this] {
    checkpointer_->prepare_output();
    ack_tracker_->flush_write_orders();
  });
}

void SourceDriver::run_event_loop() {
  while (!context_.shutdown.is_requested() && !source_.is_done()) run_iteration();
}

void SourceDriver::drain_output() {
  while (!context_.shutdown.is_requested() && !output_.is_drained()) run_iteration();
}

void SourceDriver::run_iteration() {
  // The reset precedes the checks of the acks and the output, so a later notification is not lost.
  if (std::exchange(may_be_notified_, true) && wakeup_fd_) wakeup_fd_->reset_counter();
  if (ack_tracker_) process_acks(ack_tracker_->take_acks());
  if (const std::optional<WaitRequest> request = source_.read_input()) wait_for_events(*request);
}

// Applies `acks`, and then saves a checkpoint if one is due.
void SourceDriver::process_acks(const Positions& acks) {
  checkpointer_->apply_acks(acks);
  const std::optional<Duration> interval = checkpointer_->get_checkpoint_interval();
  if (!interval || Clock::now() < checkpoint_time_ + *interval) return;
  checkpointer_->save_checkpoint(CheckpointReason::timer);
  restart_checkpoint_timer();
}

void SourceDriver::enable_linger(Duration max_delay) {
  if (::isatty(STDOUT_FILENO) != 1) linger_ = Linger(max_delay);
}

void SourceDriver::add_urgent_descriptor(int descriptor) {
  urgent_descriptor_ = descriptor;
  poller_.add_descriptor(descriptor);
}

void SourceDriver::end_round(double fill_ratio) {
  linger_.end_round(Clock::now(), {context_.counters.get_passed_count(), output_.get_total_size()},
                    fill_ratio);
}

void SourceDriver::wait_for_events(WaitRequest request) {
  if (request.deadline != WaitRequest::immediately) {
    output_.flush_buffer();
    if (request.descriptor >= 0 && !output_.is_buffer_full()) end_round(request.fill_ratio);
  }
  const Clock::time_point poll_time =
      linger_.is_in_round() ? linger_.get_round_deadline() : linger_.get_next_round_time();
  const bool was_ignoring_input =
      std::exchange(is_ignoring_input_,
                    request.descriptor >= 0 && request.may_linger && Clock::now() < poll_time);
  if (is_ignoring_input_) {
    request = {.deadline = std::min(request.deadline, poll_time)};
  } else if (was_ignoring_input) {
    request.deadline = WaitRequest::immediately;  // shows whether input has been waiting
  }
  if (request.descriptor != polled_descriptor_) {
    poller_.remove_descriptor(std::exchange(polled_descriptor_, request.descriptor));
    poller_.add_descriptor(request.descriptor);
  }
  const Poller::Events& events = poller_.wait_until(request.deadline);
  may_be_notified_ = events.is_readable(wakeup_fd_ ? wakeup_fd_->get_descriptor() : -1);
  was_input_delayed_ = was_ignoring_input && events.is_readable(request.descriptor);
  if (!events.is_readable(request.descriptor) && !events.is_readable(urgent_descriptor_)) return;
  linger_.begin_round(Clock::now());
  source_.handle_readable_input();
}

void SourceDriver::wait_for_acks(Clock::time_point deadline) {
  ack_tracker_->wait_for_acks(deadline, [this](const Positions& acks) {
    checkpointer_->apply_acks(acks);
    if (!is_output_closed_) output_.flush_buffer();
  });
}

void SourceDriver::finish_output() {
  // With blocking output and no acks, the exit of the process closes stdout soon enough. Closing it
  // here takes a descriptor, which a source with many connections may not have.
  if (!wakeup_fd_) return output_.flush_buffer();
  output_.close_stream();
  is_output_closed_ = true;
  if (!ack_tracker_) return;
  StallWatch stall(context_.stalls);
  stall.begin_wait("the sink to acknowledge the last records");
  ack_tracker_->wait_for_final_acks([this](const Positions& acks) {
    process_acks(acks);
    checkpointer_->poll_during_shutdown();
  });
  stall.end_wait();
  checkpointer_->save_checkpoint(CheckpointReason::end_of_output);
}

}  // namespace runnel
