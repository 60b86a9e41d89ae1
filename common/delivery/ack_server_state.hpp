// The source's side of the ack protocol, as a state machine without sockets, threads or a clock.
// AckServer passes it the packets that it receives, and sends the packets that it queues.
//
// Invariants:
// - Only the first peer that attaches is the sink, even after it has disconnected, and only the
//   sink's acks count.
// - The acknowledged position of a stream never decreases.
// - A range of dropped records counts as acknowledged only when everything before it is, and the
//   sink has reported that the filter is on its path. A filter behind `tee` may be on another
//   branch.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/delivery/ack_protocol.hpp"
#include "common/delivery/backlog_report.hpp"

namespace runnel {

struct SinkState {
  enum class ConnectionState { never_connected, connected, disconnected };

  ConnectionState connection_state = ConnectionState::never_connected;
  // 0 if the sink requests no backlog reports. Sinks that update shared state from the reports (the
  // writers of one root) have the same id.
  uint64_t backlog_group_id = 0;
};

// The current state of the sink, and the events since the previous update.
struct AckUpdate {
  SinkState sink;
  Positions acked_positions;  // only the streams that have advanced
  bool has_backlog_request = false;
  bool has_nothing_to_commit = false;  // the sink has responded so to a commit request
  bool is_known_to_sink = false;       // stays true
};

class AckServerState {
 public:
  using PeerId = int;
  // Returns false if the socket buffer is full, so that the packet was not sent.
  using PacketSender = std::function<bool(std::string_view packet)>;

  // The limit per stream. Evicting a range only delays a checkpoint until a later record is acked.
  static constexpr size_t max_dropped_ranges = 64;
  // The limit while no sink has attached. A sink evicts a stream that it is not told of by its age.
  static constexpr size_t max_deferred_messages = 100'000;

  void add_peer(PeerId peer_id) { peers_[peer_id] = {}; }
  void remove_peer(PeerId peer_id);

  // Returns an error text if the peer uses another protocol version or `packet` is malformed. The
  // caller must then flush the peer's send queue once, and remove the peer.
  [[nodiscard]] std::optional<std::string> handle_packet(PeerId peer_id, std::string_view packet);

  // Passes queued packets to `send_packet` until it fails. Returns whether the queue is empty.
  bool flush_send_queue(PeerId peer_id, const PacketSender& send_packet);

  AckUpdate take_update();

  // Does nothing if there is no sink, or if earlier packets are still queued for it.
  void request_commit();

  // Queues `report` for each peer that has requested one, and with `include_sink` for the sink too.
  void queue_backlog_report(const BacklogReport& report, bool include_sink);

  // Tells the sink the id of a source, now or when it attaches.
  void add_source_id(uint64_t source_id);

  // Queues `messages` for the sink, now or when it attaches.
  void queue_for_sink(std::span<const ack_protocol::Message> messages);

  // Evicts the state of `streams`, and tells the filters now and the sink now or when it attaches.
  void retire_streams(std::span<const StreamId> streams);

 private:
  struct Peer {
    bool has_sent_hello = false;
    bool is_sink = false;
    bool is_awaiting_report = false;
    std::deque<std::string> send_queue;  // a long report may exceed the socket buffer

    void queue_messages(std::span<const ack_protocol::Message> messages);
  };

  // The last position of each range, keyed by the position before the range and the filter id.
  using DroppedRanges = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

  static std::optional<std::string> handle_first_packet(Peer& peer, std::string_view packet);
  void handle_message(Peer& peer, const ack_protocol::Message& message);
  void attach_sink(Peer& peer, const ack_protocol::AttachRequest& request);
  void add_dropped_range(const ack_protocol::DropReport& report);
  void advance_acked_position(StreamId stream, uint64_t position = 0);

  std::map<PeerId, Peer> peers_;
  Positions acked_positions_;
  std::map<StreamId, DroppedRanges> dropped_ranges_;
  std::set<uint64_t> filters_on_path_;
  std::set<uint64_t> source_ids_;
  std::vector<ack_protocol::Message> deferred_messages_;  // for the sink, once it attaches
  AckUpdate update_;
};

}  // namespace runnel
