// A sink's side of the ack protocol. It attaches to the source that each cursor names, and sends
// that source acks.
//
// An ack for position p states that every record of the stream that the sink received, up to p, is
// durable. That covers the whole stream only because pipes preserve order, so the sink fails if it
// sees positions out of order.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "common/delivery/path_probe.hpp"
#include "common/delivery/stream_table.hpp"
#include "common/delivery/write_orders.hpp"
#include "common/process/poller.hpp"
#include "common/record/record.hpp"

namespace runnel {

class AckSender {
 public:
  // A sink that will request backlog reports passes its SinkState::backlog_group_id.
  explicit AckSender(uint64_t backlog_group_id = 0);
  AckSender(const AckSender&) = delete;
  ~AckSender();

  // Throws TemporaryError if the source of `record` is unreachable. Throws FatalError if its cursor
  // is malformed or out of order, or if its source has another sink or another protocol version.
  StreamPosition track_record(const Record& record) {
    return record.get_cursor().empty() ? StreamPosition() : track_cursor(record.get_cursor());
  }

  // Returns the last tracked position of each stream that has unacknowledged records.
  std::vector<StreamPosition> get_unacked_positions();

  // These two only buffer acks, for send_acks().
  void acknowledge_position(StreamPosition stream_position) {
    const auto [stream, position] = stream_position;
    if (stream == nullptr || position == stream->last_acked) return;
    stream->last_acked = position;
    streams_.schedule_message(*stream);
  }
  void acknowledge_all();

  void send_acks();

  // The descriptor is readable while there are messages for take_commit_request() to receive.
  int get_descriptor() const { return poller_.get_descriptor(); }

  // Receives pending messages without blocking, including those for a BacklogClient. Returns
  // whether a source has requested a commit, or has disconnected, since the last call.
  bool take_commit_request();

  // Returns the streams that their sources have retired, as far as take_commit_request() has
  // received them. Every sink must call it, because it also evicts their entries here: a
  // StreamPosition of such a stream, all of which were acknowledged, is invalid afterwards.
  std::vector<StreamId> take_retired_streams();

  // Returns whether the process that sent the tracked `stream` is still running, so that no later
  // run can have retired the stream. Any thread may call it.
  bool is_stream_connected(StreamId stream) const;

  // Returns the stable ids of the attached sources.
  const std::set<uint64_t>& get_source_ids() const { return source_ids_; }

  // Tells the source `source_id` that this sink has state from an earlier run of it. Returns false
  // if that source is not listening on this machine. Any thread may call it.
  static bool announce_known_source(uint64_t source_id);

 private:
  friend class BacklogClient;  // shares the connections, because a source responds on them

  StreamPosition track_cursor(std::string_view cursor);
  void attach_to_source(SourceConnection& connection, uint64_t backlog_group_id);
  std::optional<ack_protocol::AttachResponse> receive_attach_response(SourceConnection& connection);
  void handle_path_probe(const ack_protocol::PathProbe& probe);
  void handle_message(const SourceConnection& connection, const ack_protocol::Message& message);
  void report_dropped_ends(const SourceConnection& connection, const Positions& acks);
  void receive_messages();
  void receive_packet(SourceConnection& connection);

  StreamTable streams_;
  Poller poller_;  // the open connections, labelled with their addresses
  File probe_listener_ = listen_for_path_probes();
  bool is_commit_requested_ = false;
  std::vector<std::pair<uint32_t, StreamId>> retired_streams_;  // with their sources' addresses
  std::map<const SourceConnection*, WriteOrders> write_orders_;
  std::set<uint64_t> source_ids_;
  mutable std::mutex addresses_mutex_;
  std::map<StreamId, uint32_t> source_addresses_;
  std::function<void(uint32_t address, const ack_protocol::Message&)> backlog_handler_;
};

}  // namespace runnel
