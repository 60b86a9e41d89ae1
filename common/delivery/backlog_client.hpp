// Requests backlog reports from the sources of a sink, and collects the responses. They arrive on
// the connections of the sink's AckSender, and are received by its take_commit_request().
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"
#include "common/delivery/ack_sender.hpp"
#include "common/delivery/backlog_report.hpp"
#include "common/process/shutdown.hpp"

namespace runnel {

class BacklogClient {
 public:
  // `sender` must outlive this object, and can have only one client.
  BacklogClient(const ShutdownToken& shutdown, AckSender& sender);
  BacklogClient(const BacklogClient&) = delete;
  ~BacklogClient() { sender_.backlog_handler_ = nullptr; }

  // Adds a source that no cursor has named to later requests, if it runs on this machine. This does
  // not attach as the source's sink.
  void connect_to_source(uint64_t source_id);
  void disconnect_from_source(uint64_t source_id);

  // Sends a request to each connected source that has none pending.
  void request_reports();
  bool has_pending_requests() const { return !partial_reports_.empty(); }

  // Returns when no request is pending or `deadline` passes.
  void wait_for_reports(Clock::time_point deadline);
  // Returns the deadline to use for the last reports, at the end of the input.
  Clock::time_point get_final_report_deadline() const;

  // Returns the complete reports since the last call. A final report may come without a request.
  std::vector<BacklogReport> take_reports() { return std::exchange(reports_, {}); }

 private:
  void handle_message(uint32_t address, const ack_protocol::Message& message);

  const ShutdownToken& shutdown_;
  AckSender& sender_;
  std::map<uint32_t, BacklogReport> partial_reports_;  // by source address
  std::vector<BacklogReport> reports_;
};

}  // namespace runnel
