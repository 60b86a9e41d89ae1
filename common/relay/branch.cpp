#include "common/relay/branch.hpp"

namespace runnel::relay {

Branch::Branch(StageContext& context, const Target& target, OutputOptions output_options,
               SharedOutput* shared_output, const EventFd& wakeup_fd)
    : name_(target.name),
      streams_(target.id, target.has_items),
      shutdown_(context.shutdown),
      wakeup_fd_(wakeup_fd),
      output_(context, target.command ? OutputOptions() : output_options,
              target.command
                  ? watch_writer(context.stalls,
                                 fmt::format("the command of {} to read its input", name_),
                                 [this](std::string_view block) { child_->write_input(block); })
                  : watch_stdout_writer(context.stalls)),
      has_cursors_(!output_options.bodies_only) {
  if (target.command) child_.emplace(*target.command, shared_output, wakeup_fd);
}

void Branch::write_record(Record& record, StreamPosition stream_position, size_t item_index) {
  if (const auto [incoming, position] = stream_position; incoming != nullptr) {
    const auto derived = streams_.derive_position(incoming->id, position, item_index);
    ensure_ack_tracker().assign_cursor(record, derived.stream, derived.position);
  } else {
    has_untracked_fragments_ = true;
  }
  has_cursor_on_last_record_ = stream_position.stream != nullptr;
  output_.write_uncounted_record(record);
}

void Branch::track_fragments(StreamPosition stream_position) {
  if (!std::exchange(has_untracked_fragments_, false)) return;
  ensure_ack_tracker();
  streams_.add_fragment_limit(stream_position.stream->id, stream_position.position);
  has_fragment_limits_ = true;
}

bool Branch::release_fragments() {
  if (!has_fragment_limits_) return false;
  const bool is_acked = has_cursor_on_last_record_ && ack_tracker_->is_fully_acked();
  if (!is_acked && (!has_exited() || !is_input_closed_ || has_failed())) return false;
  streams_.remove_fragment_limits();
  has_fragment_limits_ = false;
  return true;
}

AckTracker& Branch::ensure_ack_tracker() {
  if (!ack_tracker_) {
    ack_tracker_.emplace(shutdown_, wakeup_fd_, name_);
    output_.set_flush_callback([this] { ack_tracker_->flush_write_orders(); });
  }
  return *ack_tracker_;
}

void Branch::probe_sink() {
  if (has_cursors_ && !ack_tracker_)
    prober_.emplace().add_probe(ensure_ack_tracker().get_address(), 0);
}

void Branch::close_input() {
  prober_.reset();  // it waits for the sink, which it finds through stdout
  if (!child_) return output_.close_stream();
  is_input_closed_ = true;
  has_exited_early_ = child_->has_exited();
  output_.flush_buffer();
  child_->close_input();
}

bool Branch::record_acks(const Positions& acks) {
  streams_.record_acks(acks);
  return !acks.empty();
}

void Branch::retire_stream(StreamId incoming_id) {
  for (const StreamId derived_id : streams_.retire_stream(incoming_id)) {
    if (ack_tracker_) ack_tracker_->retire_stream(derived_id);
  }
}

void Branch::forward_source_ids(const std::set<uint64_t>& source_ids) {
  if (!ack_tracker_ || forwarded_source_id_count_ == source_ids.size()) return;
  forwarded_source_id_count_ = source_ids.size();
  for (const uint64_t source_id : source_ids) ack_tracker_->forward_source_id(source_id);
}

bool Branch::has_failed() const {
  return child_ &&
         (child_->get_exit_status() != 0 || has_exited_early_ || child_->has_broken_pipe());
}

void Branch::throw_if_failed() const {
  if (!has_failed()) return;
  const int status = child_->get_exit_status();
  if (status == 0)
    throw FatalError("the command of {} exited with status 0 before it had read all of its input",
                     name_);
  // Statuses 2 and 75 are passed on, because a supervisor uses them to decide on a restart.
  const auto exit_code = static_cast<ExitCode>(status);
  throw Error(exit_code == ExitCode::usage || exit_code == ExitCode::temporary_failure
                  ? exit_code
                  : ExitCode::failure,
              fmt::format("the command of {} failed with status {}", name_, status));
}

}  // namespace runnel::relay
