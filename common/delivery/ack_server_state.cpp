#include "common/delivery/ack_server_state.hpp"

#include <algorithm>
#include <utility>

namespace runnel {

void AckServerState::Peer::queue_messages(std::span<const ack_protocol::Message> messages) {
  for (std::string& packet : ack_protocol::encode_packets(messages))
    send_queue.push_back(std::move(packet));
}

void AckServerState::remove_peer(PeerId peer_id) {
  if (peers_.at(peer_id).is_sink)
    update_.sink.connection_state = SinkState::ConnectionState::disconnected;
  peers_.erase(peer_id);
}

std::optional<std::string> AckServerState::handle_packet(PeerId peer_id, std::string_view packet) {
  Peer& peer = peers_.at(peer_id);
  if (!peer.has_sent_hello) return handle_first_packet(peer, packet);
  const auto messages = ack_protocol::decode_packet(packet);
  if (!messages) return "it sent a malformed ack protocol packet";
  for (const ack_protocol::Message& message : *messages) handle_message(peer, message);
  return std::nullopt;
}

std::optional<std::string> AckServerState::handle_first_packet(Peer& peer,
                                                               std::string_view packet) {
  const auto version = ack_protocol::detect_version(packet);
  if (version == ack_protocol::current_version) {
    peer.has_sent_hello = true;
    peer.send_queue.push_back(ack_protocol::encode_hello());
    return std::nullopt;
  }
  peer.send_queue.push_back(ack_protocol::encode_rejection(packet));
  return version ? ack_protocol::describe_version_mismatch(*version)
                 : "its first packet is not an ack protocol hello";
}

void AckServerState::handle_message(Peer& peer, const ack_protocol::Message& message) {
  using namespace ack_protocol;
  if (const auto* request = std::get_if<AttachRequest>(&message)) {
    attach_sink(peer, *request);
  } else if (const auto* ack = std::get_if<Ack>(&message); ack != nullptr && peer.is_sink) {
    advance_acked_position(ack->stream, ack->position);
  } else if (const auto* filter = std::get_if<FilterOnPath>(&message);
             filter != nullptr && peer.is_sink) {
    filters_on_path_.insert(filter->filter_id);
    for (const auto& [stream, ranges] : dropped_ranges_) advance_acked_position(stream);
  } else if (const auto* report = std::get_if<DropReport>(&message)) {
    if (peer.is_sink) filters_on_path_.insert(report->filter_id);
    add_dropped_range(*report);
  } else if (std::holds_alternative<BacklogRequest>(message)) {
    peer.is_awaiting_report = update_.has_backlog_request = true;
  } else if (std::holds_alternative<NothingToCommit>(message) && peer.is_sink) {
    update_.has_nothing_to_commit = true;
  } else if (const auto* known = std::get_if<KnownSource>(&message)) {
    update_.is_known_to_sink |= source_ids_.contains(known->source_id);
  }
}

void AckServerState::attach_sink(Peer& peer, const ack_protocol::AttachRequest& request) {
  const bool is_accepted =
      update_.sink.connection_state == SinkState::ConnectionState::never_connected;
  if (is_accepted) {
    peer.is_sink = true;
    update_.sink = {SinkState::ConnectionState::connected, request.backlog_group_id};
    for (const uint64_t source_id : source_ids_)
      peer.queue_messages({{ack_protocol::SourceIdentity{source_id}}});
    peer.queue_messages(std::exchange(deferred_messages_, {}));
  }
  peer.queue_messages({{ack_protocol::AttachResponse{is_accepted}}});
}

void AckServerState::add_source_id(uint64_t source_id) {
  if (!source_ids_.insert(source_id).second) return;
  for (auto& [peer_id, peer] : peers_) {
    if (peer.is_sink) peer.queue_messages({{ack_protocol::SourceIdentity{source_id}}});
  }
}

void AckServerState::queue_for_sink(std::span<const ack_protocol::Message> messages) {
  if (update_.sink.connection_state == SinkState::ConnectionState::never_connected &&
      deferred_messages_.size() < max_deferred_messages) {
    deferred_messages_.insert(deferred_messages_.end(), messages.begin(), messages.end());
  }
  for (auto& [peer_id, peer] : peers_) {
    if (peer.is_sink) peer.queue_messages(messages);
  }
}

void AckServerState::retire_streams(std::span<const StreamId> streams) {
  std::vector<ack_protocol::Message> messages;
  for (const StreamId stream : streams) {
    acked_positions_.erase(stream);
    dropped_ranges_.erase(stream);
    messages.emplace_back(ack_protocol::RetiredStream{stream});
  }
  queue_for_sink(messages);
  // No stream that was written is acknowledged before a sink attaches, so no filter has seen these.
  if (update_.sink.connection_state == SinkState::ConnectionState::never_connected) return;
  for (auto& [peer_id, peer] : peers_) {
    if (peer.has_sent_hello && !peer.is_sink) peer.queue_messages(messages);
  }
}

void AckServerState::add_dropped_range(const ack_protocol::DropReport& report) {
  DroppedRanges& ranges = dropped_ranges_[report.stream];
  ranges[{report.after_position, report.filter_id}] = report.last_position;
  if (ranges.size() > max_dropped_ranges) ranges.erase(ranges.begin());
  advance_acked_position(report.stream);
}

// Advances `stream` to `position`, and then across every dropped range that this makes valid.
void AckServerState::advance_acked_position(StreamId stream, uint64_t position) {
  uint64_t& acked_position = acked_positions_[stream];
  position = std::max(position, acked_position);
  if (const auto found = dropped_ranges_.find(stream); found != dropped_ranges_.end()) {
    DroppedRanges& ranges = found->second;
    for (auto range = ranges.begin(); range != ranges.end() && range->first.first <= position;) {
      const bool is_on_path = filters_on_path_.contains(range->first.second);
      if (is_on_path) position = std::max(position, range->second);
      range = is_on_path ? ranges.erase(range) : std::next(range);
    }
  }
  if (position > acked_position) update_.acked_positions[stream] = position;
  acked_position = position;
}

bool AckServerState::flush_send_queue(PeerId peer_id, const PacketSender& send_packet) {
  std::deque<std::string>& queue = peers_.at(peer_id).send_queue;
  while (!queue.empty() && send_packet(queue.front())) queue.pop_front();
  return queue.empty();
}

AckUpdate AckServerState::take_update() {
  return {update_.sink, std::exchange(update_.acked_positions, {}),
          std::exchange(update_.has_backlog_request, false),
          std::exchange(update_.has_nothing_to_commit, false), update_.is_known_to_sink};
}

void AckServerState::request_commit() {
  for (auto& [peer_id, peer] : peers_) {
    if (peer.is_sink && peer.send_queue.empty())
      peer.queue_messages({{ack_protocol::CommitRequest{}}});
  }
}

void AckServerState::queue_backlog_report(const BacklogReport& report, bool include_sink) {
  std::vector<ack_protocol::Message> messages;
  messages.reserve(report.lagging_streams.size() + 1);
  for (const BacklogReport::StreamBacklog& backlog : report.lagging_streams) {
    messages.emplace_back(ack_protocol::BacklogEntry{backlog.stream, backlog.acked_position,
                                                     backlog.end_position, backlog.description});
  }
  for (const uint64_t source_id : report.former_source_ids)
    messages.emplace_back(ack_protocol::FormerSourceId{source_id});
  messages.emplace_back(
      ack_protocol::BacklogReportEnd{report.source_id, report.is_final, report.description});
  for (auto& [peer_id, peer] : peers_) {
    if (std::exchange(peer.is_awaiting_report, false) || (include_sink && peer.is_sink))
      peer.queue_messages(messages);
  }
}

}  // namespace runnel
