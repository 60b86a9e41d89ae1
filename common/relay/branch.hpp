// One output of a relay: a command, or stdout. It acts as the source for the sink at its end.
#pragma once

#include <optional>
#include <set>

#include "common/base/error.hpp"
#include "common/delivery/ack_tracker.hpp"
#include "common/delivery/path_probe.hpp"
#include "common/delivery/stream_table.hpp"
#include "common/relay/child_process.hpp"
#include "common/relay/derived_streams.hpp"

namespace runnel::relay {

struct Target {
  std::optional<std::string> command;  // nullopt for stdout
  std::string name;                    // for messages; a command may contain a password
  uint64_t id;                         // the same in every run that forwards the same records
  bool has_items = false;              // see DerivedStreams
};

class Branch {
 public:
  // A command's stdout goes to `shared_output`, or to stderr if that is null. `wakeup_fd` is
  // notified when there may be acks, and when the command exits.
  Branch(StageContext& context, const Target& target, OutputOptions output_options,
         SharedOutput* shared_output, const EventFd& wakeup_fd);

  const std::string& get_name() const { return name_; }
  bool is_stdout() const { return !child_; }

  // Blocks if the reader is slow.
  void write_record(Record& record, StreamPosition stream_position, size_t item_index = 0);
  // Call it for each record with Cursor::fragment_tag. If this branch has got records without
  // cursors since the last call, it limits the acks as if it had got that record too.
  void track_fragments(StreamPosition stream_position);
  // Lifts those limits if the records are durable: the branch has acknowledged a record after them,
  // or its command has succeeded. Returns whether there were any.
  bool release_fragments();
  // For stdout. Makes the sink after it attach although no record has reached it.
  void probe_sink();
  void flush_output() { output_.flush_buffer(); }
  void close_input();

  // Returns null until a record with a cursor has been written.
  AckTracker* get_ack_tracker() { return ack_tracker_ ? &*ack_tracker_ : nullptr; }
  // `acks` is keyed by derived stream id. Returns whether it is non-empty.
  bool record_acks(const Positions& acks);
  const DerivedStreams& get_streams() const { return streams_; }
  // Passes on what the source has told the relay. All of `incoming_id` must be acknowledged.
  void retire_stream(StreamId incoming_id);
  void forward_source_ids(const std::set<uint64_t>& source_ids);

  bool has_exited() const { return child_ && child_->has_exited(); }
  bool has_stopped_reading() const { return has_exited() || (child_ && child_->has_broken_pipe()); }
  // These three require that the command has exited. Unread input counts as a failure.
  bool has_written_to_stdout() const { return !child_ || child_->has_written_output(); }
  bool has_failed() const;
  void throw_if_failed() const;

 private:
  AckTracker& ensure_ack_tracker();

  std::string name_;
  DerivedStreams streams_;
  const ShutdownToken& shutdown_;
  const EventFd& wakeup_fd_;
  std::optional<ChildProcess> child_;
  // Destroyed before `child_`, whose sink would otherwise keep waiting for a backlog report.
  std::optional<AckTracker> ack_tracker_;
  Output output_;
  std::optional<PathProber> prober_;
  bool has_cursors_;
  bool has_untracked_fragments_ = false;
  bool has_fragment_limits_ = false;
  bool has_cursor_on_last_record_ = false;
  bool is_input_closed_ = false;
  bool has_exited_early_ = false;
  size_t forwarded_source_id_count_ = 0;
};

}  // namespace runnel::relay
