#include "common/delivery/backlog_client.hpp"

#include <algorithm>

namespace runnel {
namespace {

constexpr Duration final_report_timeout = std::chrono::seconds(15);

}  // namespace

BacklogClient::BacklogClient(const ShutdownToken& shutdown, AckSender& sender)
    : shutdown_(shutdown), sender_(sender) {
  sender_.backlog_handler_ = [this](uint32_t address, const ack_protocol::Message& message) {
    handle_message(address, message);
  };
}

void BacklogClient::connect_to_source(uint64_t source_id) {
  const uint32_t address = BacklogReport::get_source_address(source_id);
  SourceConnection& connection =
      sender_.streams_.get_connections().try_emplace(address, address).first->second;
  if (connection.is_open()) return;
  connection.try_open_connection();
  if (connection.is_open()) sender_.poller_.add_descriptor(connection.get_descriptor(), address);
}

void BacklogClient::disconnect_from_source(uint64_t source_id) {
  const uint32_t address = BacklogReport::get_source_address(source_id);
  sender_.streams_.get_connections().erase(address);
  partial_reports_.erase(address);
}

void BacklogClient::request_reports() {
  for (const auto& [address, connection] : sender_.streams_.get_connections()) {
    if (connection.is_open() && partial_reports_.try_emplace(address).second)
      connection.send_messages({{ack_protocol::BacklogRequest{}}});
  }
}

Clock::time_point BacklogClient::get_final_report_deadline() const {
  return std::min(Clock::now() + final_report_timeout,
                  shutdown_.get_deadline(ShutdownPhase::service));
}

void BacklogClient::wait_for_reports(Clock::time_point deadline) {
  while (has_pending_requests() && Clock::now() < deadline) {
    sender_.poller_.wait_until(deadline);
    sender_.receive_messages();
  }
}

void BacklogClient::handle_message(uint32_t address, const ack_protocol::Message& message) {
  if (const auto* entry = std::get_if<ack_protocol::BacklogEntry>(&message)) {
    partial_reports_[address].lagging_streams.push_back(
        {entry->stream, entry->acked_position, entry->end_position, entry->description});
  } else if (const auto* former = std::get_if<ack_protocol::FormerSourceId>(&message)) {
    partial_reports_[address].former_source_ids.push_back(former->source_id);
  } else if (const auto* end = std::get_if<ack_protocol::BacklogReportEnd>(&message)) {
    if (end->source_id != 0) {
      BacklogReport& report = reports_.emplace_back(std::move(partial_reports_[address]));
      report.source_id = end->source_id;
      report.is_final = end->is_final;
      report.description = end->description;
    }
    partial_reports_.erase(address);
  }
}

}  // namespace runnel
