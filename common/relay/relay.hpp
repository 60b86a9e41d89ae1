// A stage that is the sink of its source, and the source of each of its branches.
//
// A position is acknowledged once every branch has acknowledged all the records that it received up
// to that position. One thread writes to all branches, so the slowest limits the throughput and no
// queue grows. When a branch fails, the others still receive the records that have been read, and
// the relay waits for them to exit.
#pragma once

#include <deque>

#include "common/base/environment.hpp"
#include "common/delivery/ack_sender.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"
#include "common/relay/backlog_report_proxy.hpp"

namespace runnel::relay {

class Relay {
 public:
  // If stdout is a target, it is the last. `output` applies to it.
  Relay(StageContext& context, const std::vector<Target>& targets, OutputOptions output);

  // Call it for each incoming record, and then write the record to branches or call drop_record().
  StreamPosition track_record(const Record& record);
  Branch& get_branch(size_t index) { return branches_[index]; }
  // Requires that stdout is the only branch.
  void drop_record(StreamPosition stream_position);

  // As in common/stream/sink.hpp.
  IdleOptions get_idle_options();
  void process_events();
  void finish_input();

 private:
  void flush_output();
  void process_acks_and_requests();
  void forward_acks();
  bool is_any_sink_pending();
  void wait_for_commands();
  void wait_for_branch_acks(Branch& branch);

  StallMonitor& stalls_;
  EventFd wakeup_fd_;
  // A non-zero backlog group id makes the source send a final report, which a branch may need.
  AckSender ack_sender_{generate_random_number()};
  Poller poller_{wakeup_fd_.get_descriptor(), ack_sender_.get_descriptor()};
  std::optional<SharedOutput> shared_output_;
  std::deque<Branch> branches_;
  BacklogReportProxy backlog_proxy_;
  Clock::time_point finish_time_ = never;  // of the input
  bool has_dropped_records_ = false;
};

}  // namespace runnel::relay
