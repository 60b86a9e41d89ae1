// Tracks the positions that a source has written, and those that its sink has acknowledged. A write
// to a pipe does not make a record durable, so a source checkpoints only the positions that
// take_acks() returns.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include "common/base/clock.hpp"
#include "common/delivery/ack_server.hpp"
#include "common/process/shutdown.hpp"
#include "common/record/record.hpp"

namespace runnel {

class AckTracker {
 public:
  static constexpr Duration first_sink_timeout = std::chrono::seconds(5);

  // Returns a report whose `source_id` is 0 if it cannot build one now.
  using BacklogProvider = std::function<BacklogReport()>;
  using AckCallback = std::function<void(const Positions&)>;

  // The tracker's only access to sockets, threads and time, so that unit tests can simulate them.
  struct Dependencies {
    std::unique_ptr<AckTransport> transport;
    std::function<Clock::time_point()> get_time;
    // Returns at `deadline`, or earlier if the wakeup descriptor is readable or a shutdown begins.
    std::function<void(Clock::time_point deadline)> wait_until;
  };

  // For a source. `wakeup_fd` is notified when there may be acks, and the caller resets it. After a
  // backlog request, take_acks() calls `backlog_provider`, but only once it has returned all the
  // acks that preceded the request.
  AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd,
             BacklogProvider backlog_provider);

  // For a stage that forwards the records of another source, and so must forward backlog requests
  // to that source too. `branch_name` identifies the records in messages.
  AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd, std::string branch_name);

  // For unit tests. Either `backlog_provider` or `branch_name` is empty.
  AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd,
             BacklogProvider backlog_provider, std::string branch_name, Dependencies dependencies);

  // Lets a sink that has `source_id` from an earlier run request reports before any record arrives.
  void listen_as_source(uint64_t source_id) {
    transport_->add_source_id(source_id);
    transport_->listen_as_source(source_id);
  }
  // Returns whether a sink has stored state from an earlier run with that id. take_acks() updates
  // it.
  bool is_known_to_sink() const { return is_known_to_sink_; }

  // Lets the later stages evict `stream`, which may be of an earlier run. Call it only once a
  // stored checkpoint shows that no run will write the stream again. It takes effect when all of
  // the stream is acknowledged and a sink has attached, and is lost if the process exits before
  // that.
  void retire_stream(StreamId stream);

  // Sets the cursor of `record`, which is valid until the next call. The source must have stored
  // the id `stream` durably by now.
  void assign_cursor(Record& record, StreamId stream, uint64_t position);

  // Sends the messages that assign_cursor() has queued. Call it before those records are written.
  void flush_write_orders();

  // Returns the streams whose acknowledged position has advanced since the last call. Call it at
  // least every few seconds, because it also detects that no sink has attached.
  Positions take_acks();

  uint32_t get_address() const { return transport_->get_address(); }
  const SinkState& get_sink_state() const { return sink_; }
  bool has_sink() const { return sink_.connection_state == SinkState::ConnectionState::connected; }
  bool is_fully_acked() const { return unacked_positions_.empty(); }

  // Sends the sink a commit request. A call within 250 ms of the previous request does nothing.
  void request_commit();

  // Requests a commit, and passes the result of take_acks() to `on_acks` at every wakeup. Returns
  // when all records are acknowledged, no sink is connected, or `deadline` or the shutdown deadline
  // passes.
  void wait_for_acks(Clock::time_point deadline, const AckCallback& on_acks);

  // Call it after closing stdout. Like wait_for_acks(), but also waits up to 5 s for a first sink.
  // It waits for as long as a connected sink has records to commit. It throws TemporaryError at the
  // shutdown deadline, or if the last records do not reach the sink for --stop-timeout. Otherwise
  // a sink that uses backlog reports gets a last one without requesting it.
  void wait_for_final_acks(const AckCallback& on_acks);

  // Logs a warning that no sink has attached, at most once.
  void report_missing_sink();

  // For a stage without a BacklogProvider.
  bool take_backlog_request() { return std::exchange(has_backlog_request_, false); }
  void forward_backlog_report(const BacklogReport& report) {
    transport_->send_backlog_report(report, true);
  }
  void forward_source_id(uint64_t source_id) { transport_->add_source_id(source_id); }

 private:
  void select_stream(StreamId stream, uint64_t position);
  void queue_write_orders(StreamId later_stream, uint64_t later_position);
  bool has_reached_deadline(Clock::time_point deadline) const;
  void wait_while_sink_commits(const AckCallback& on_acks);
  [[noreturn]] void throw_missing_acks() const;
  void send_final_report();
  std::string describe_records() const;

  const ShutdownToken& shutdown_;
  const EventFd& wakeup_fd_;
  BacklogProvider backlog_provider_;
  std::string branch_name_;
  std::unique_ptr<AckTransport> transport_;
  std::function<Clock::time_point()> get_time_;
  std::function<void(Clock::time_point)> wait_until_;

  SinkState sink_;
  bool has_backlog_request_ = false;
  bool has_nothing_to_commit_ = false;  // the sink said so in the last update
  bool is_known_to_sink_ = false;
  std::set<StreamId> retiring_streams_;  // they still await an ack
  Positions unacked_positions_;  // the last written position of each stream that awaits an ack
  std::unordered_set<StreamId> unordered_streams_;  // written since their last WriteOrder message
  bool has_new_acks_ = false;                       // since the last WriteOrder messages
  std::vector<ack_protocol::Message> write_orders_;
  StreamId cached_stream_ = 0;
  uint64_t* cached_position_ = nullptr;  // the entry of `cached_stream_`, or null
  std::array<char, Cursor::prefix_size + integer_buffer_size + 2> quoted_cursor_{'"'};
  Clock::time_point sink_deadline_ = never;
  Clock::time_point next_commit_request_time_;
  bool has_reported_missing_sink_ = false;
};

}  // namespace runnel
