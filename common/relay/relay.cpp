#include "common/relay/relay.hpp"

#include "common/log/log.hpp"

namespace runnel::relay {
namespace {

// An AckTracker detects a missing sink by a timeout, so it must be polled even without a wakeup.
constexpr Duration ack_poll_interval = std::chrono::seconds(1);

bool has_sink(Branch& branch) {
  return branch.get_ack_tracker() != nullptr && branch.get_ack_tracker()->has_sink();
}

bool has_had_sink(Branch& branch) {
  return branch.get_ack_tracker() != nullptr &&
         branch.get_ack_tracker()->get_sink_state().connection_state !=
             SinkState::ConnectionState::never_connected;
}

bool has_unacked_records(Branch& branch) {
  return branch.get_ack_tracker() != nullptr && !branch.get_ack_tracker()->is_fully_acked();
}

}  // namespace

Relay::Relay(StageContext& context, const std::vector<Target>& targets, OutputOptions output)
    : stalls_(context.stalls), backlog_proxy_(context.shutdown, ack_sender_, branches_) {
  context.exit_if_check_only();
  if (targets.back().command) shared_output_.emplace();
  raise_descriptor_limit();
  for (const Target& target : targets)
    branches_.emplace_back(context, target, output, shared_output_ ? &*shared_output_ : nullptr,
                           wakeup_fd_);
}

StreamPosition Relay::track_record(const Record& record) {
  const StreamPosition stream_position = ack_sender_.track_record(record);
  if (stream_position.stream != nullptr &&
      stream_position.stream->filter_tags.find(Cursor::fragment_tag) != std::string::npos) {
    for (Branch& branch : branches_) branch.track_fragments(stream_position);
  }
  return stream_position;
}

void Relay::drop_record(StreamPosition stream_position) {
  if (stream_position.stream == nullptr) return;
  has_dropped_records_ = true;
  branches_.back().probe_sink();
}

IdleOptions Relay::get_idle_options() {
  const bool is_awaiting_acks = std::ranges::any_of(branches_, has_unacked_records);
  return {[this] { flush_output(); }, is_awaiting_acks ? Clock::now() + ack_poll_interval : never,
          poller_.get_descriptor(), true};
}

void Relay::flush_output() {
  for (Branch& branch : branches_) branch.flush_output();
}

void Relay::process_events() {
  wakeup_fd_.reset_counter();
  process_acks_and_requests();
  const auto stopped = std::ranges::find_if(branches_, &Branch::has_stopped_reading);
  if (stopped == branches_.end()) return;
  if (branches_.size() > 1)
    log::warning(
        "the command of {} has stopped reading its input; waiting for the other branches to exit",
        stopped->get_name());
  finish_input();
}

void Relay::process_acks_and_requests() {
  bool has_acks = false;
  for (Branch& branch : branches_) {
    if (AckTracker* ack_tracker = branch.get_ack_tracker())
      has_acks |= branch.record_acks(ack_tracker->take_acks());
    has_acks |= branch.release_fragments();
  }
  // Without a sink, not even a dropped record is acknowledged.
  if (std::ranges::all_of(branches_, has_had_sink))
    has_acks |= std::exchange(has_dropped_records_, false);
  if (has_acks) forward_acks();
  if (ack_sender_.take_commit_request()) {
    flush_output();
    for (Branch& branch : branches_) {
      if (has_unacked_records(branch)) branch.get_ack_tracker()->request_commit();
    }
  }
  const std::vector<StreamId> retired_streams = ack_sender_.take_retired_streams();
  for (Branch& branch : branches_) {
    for (const StreamId stream : retired_streams) branch.retire_stream(stream);
    branch.forward_source_ids(ack_sender_.get_source_ids());
  }
  backlog_proxy_.check_distinct_roots();
  // At the end of input, a sink's last backlog report must include the acks of the other branches.
  backlog_proxy_.process_requests(finish_time_ == never || !is_any_sink_pending());
}

void Relay::forward_acks() {
  for (StreamPosition stream_position : ack_sender_.get_unacked_positions()) {
    for (const Branch& branch : branches_) {
      stream_position.position = std::min(
          stream_position.position,
          branch.get_streams().get_ack_limit(stream_position.stream->id).value_or(UINT64_MAX));
    }
    if (stream_position.position > stream_position.stream->last_acked)
      ack_sender_.acknowledge_position(stream_position);
  }
  ack_sender_.send_acks();
}

bool Relay::is_any_sink_pending() {
  const bool may_attach = Clock::now() < finish_time_ + AckTracker::first_sink_timeout;
  return std::ranges::any_of(branches_, [&](Branch& branch) {
    if (!has_unacked_records(branch)) return false;
    return has_sink(branch) || (may_attach && !branch.has_exited() && !has_had_sink(branch));
  });
}

void Relay::wait_for_commands() {
  StallWatch stall(stalls_);
  for (;; poller_.wait_until(Clock::now() + ack_poll_interval)) {
    wakeup_fd_.reset_counter();
    process_acks_and_requests();
    const auto is_running = [](const Branch& branch) {
      return !branch.is_stdout() && !branch.has_exited();
    };
    const auto running = std::ranges::find_if(branches_, is_running);
    if (running == branches_.end()) return;
    stall.begin_wait(fmt::format("the command of {} to exit", running->get_name()));
  }
}

// The last ack of a branch's sink may still be unread, and a sink after stdout may lag far behind.
void Relay::wait_for_branch_acks(Branch& branch) {
  AckTracker& ack_tracker = *branch.get_ack_tracker();
  if (!branch.has_written_to_stdout() &&
      ack_tracker.get_sink_state().connection_state == SinkState::ConnectionState::never_connected)
    return ack_tracker.report_missing_sink();
  StallWatch stall(stalls_);
  stall.begin_wait(
      fmt::format("the sink of {} to acknowledge the last records", branch.get_name()));
  ack_tracker.wait_for_final_acks([&](const Positions& acks) {
    if (branch.record_acks(acks)) forward_acks();
    process_acks_and_requests();
  });
}

void Relay::finish_input() {
  finish_time_ = Clock::now();
  for (Branch& branch : branches_) branch.close_input();
  wait_for_commands();
  if (shared_output_) shared_output_->close_output();
  process_acks_and_requests();  // a sink may have attached and exited since the last call
  for (Branch& branch : branches_) {
    if (has_unacked_records(branch) && !branch.has_failed()) wait_for_branch_acks(branch);
  }
  if (std::ranges::none_of(branches_, has_unacked_records)) backlog_proxy_.forward_final_reports();
  for (const Branch& branch : branches_) branch.throw_if_failed();
}

}  // namespace runnel::relay
