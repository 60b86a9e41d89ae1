#include "common/delivery/ack_sender.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/delivery/backlog_report.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

// Reports the filters that the records pass through, so that the source can count their drops.
void report_filters_on_path(IncomingStream& stream, std::string_view filter_tags) {
  stream.filter_tags = filter_tags;
  for (const uint64_t filter_id : Cursor::parse_filter_ids(filter_tags))
    stream.connection->send_messages({{ack_protocol::FilterOnPath{filter_id}}});
}

// A filter that has appended Cursor::fragment_tag may still hold records of other streams.
uint64_t get_ordered_ack(const IncomingStream& stream) {
  return stream.filter_tags.find(Cursor::fragment_tag) == std::string::npos ? stream.last_acked : 0;
}

}  // namespace

AckSender::AckSender(uint64_t backlog_group_id)
    : streams_([this, backlog_group_id](SourceConnection& connection) {
        attach_to_source(connection, backlog_group_id);
      }) {
  poller_.add_descriptor(probe_listener_.get_descriptor());
}

// A WriteOrder may have arrived since the last records were read, and the source waits for the
// reports that it causes.
AckSender::~AckSender() {
  backlog_handler_ = nullptr;
  probe_listener_ = File();  // a probe would attach to its source, which can block
  try {
    receive_messages();
  } catch (const std::exception& error) {
    log::debug("cannot receive the last ack protocol messages: {}", error.what());
  }
}

// Returns nullopt if the source has disconnected.
std::optional<ack_protocol::AttachResponse> AckSender::receive_attach_response(
    SourceConnection& connection) {
  while (connection.is_open()) {
    for (const ack_protocol::Message& message : connection.receive_messages()) {
      if (const auto* response = std::get_if<ack_protocol::AttachResponse>(&message))
        return *response;
      handle_message(connection, message);
    }
  }
  return std::nullopt;
}

void AckSender::attach_to_source(SourceConnection& connection, uint64_t backlog_group_id) {
  using namespace ack_protocol;
  connection.open_connection();
  connection.send_messages({{AttachRequest{backlog_group_id}}});
  const std::optional<AttachResponse> response = receive_attach_response(connection);
  const std::string socket_name = AckSocket::format_name(connection.get_address());
  if (!response) {
    throw TemporaryError(
        "cannot connect to {}, the source that the cursors name: it has exited, or runs on another "
        "machine or as another user; for saved or copied records, put ev-cat in front",
        socket_name);
  }
  if (!response->is_accepted) {
    throw FatalError(
        "cannot attach to the source at {}: it has another sink, and only one can acknowledge its "
        "records; use ev-route --to instead of tee, or put ev-cat before the other sinks to remove "
        "the cursors",
        socket_name);
  }
  poller_.add_descriptor(connection.get_descriptor(), connection.get_address());
}

StreamPosition AckSender::track_cursor(std::string_view cursor) {
  IncomingStream* const stream = streams_.find_stream(cursor);
  const auto [position, filter_tags] =
      stream != nullptr ? Cursor::parse_cursor_suffix(cursor) : Cursor::CursorSuffix();
  if (stream == nullptr || position == 0) {
    throw FatalError(
        "a record has a malformed cursor: expected ADDRESS/STREAM/POSITION; every filter must pass "
        "the cursor on unchanged");
  }
  if (position <= stream->last_seen) {
    throw FatalError(
        "position {} of stream {:016x} came after {}: a stage has reordered or repeated records; "
        "leave the cursor only on the last fragment of a split record, or put ev-cat before that "
        "stage",
        position, stream->id, stream->last_seen);
  }
  if (std::exchange(stream->last_seen, position) == 0) [[unlikely]] {
    const std::scoped_lock lock(addresses_mutex_);
    source_addresses_[stream->id] = stream->connection->get_address();
  }
  if (filter_tags != stream->filter_tags) report_filters_on_path(*stream, filter_tags);
  return {stream, position};
}

std::vector<StreamPosition> AckSender::get_unacked_positions() {
  std::vector<StreamPosition> positions;
  for (auto& [prefix, stream] : streams_.get_streams()) {
    if (stream.last_seen > stream.last_acked) positions.push_back({&stream, stream.last_seen});
  }
  return positions;
}

void AckSender::acknowledge_all() {
  for (const StreamPosition position : get_unacked_positions()) acknowledge_position(position);
}

void AckSender::send_acks() {
  std::map<const SourceConnection*, Positions> acks;
  streams_.send_pending_messages([&](const IncomingStream& stream) {
    if (!write_orders_.empty()) acks[stream.connection][stream.id] = get_ordered_ack(stream);
    return std::optional(ack_protocol::Ack{stream.id, stream.last_acked});
  });
  for (const auto& [connection, positions] : acks) report_dropped_ends(*connection, positions);
}

void AckSender::report_dropped_ends(const SourceConnection& connection, const Positions& acks) {
  const auto orders = write_orders_.find(&connection);
  if (orders == write_orders_.end()) return;
  std::vector<ack_protocol::Message> reports;
  for (const ack_protocol::WriteOrder& order : orders->second.take_resolved_orders(acks)) {
    const IncomingStream* stream =
        streams_.find_known_stream(connection.get_address(), order.stream);
    const uint64_t last_seen = stream != nullptr ? stream->last_seen : 0;
    if (last_seen < order.last_position)
      reports.emplace_back(ack_protocol::DropReport{order.stream, last_seen, order.last_position});
  }
  if (orders->second.empty()) write_orders_.erase(orders);
  connection.send_messages(reports);
}

bool AckSender::take_commit_request() {
  receive_messages();
  return std::exchange(is_commit_requested_, false);
}

void AckSender::receive_messages() {
  StreamTable::Connections& connections = streams_.get_connections();
  while (probe_listener_ || !connections.empty()) {
    const Poller::Events& events = poller_.poll_events();
    if (events.empty()) return;
    for (const Poller::Event& event : events) {
      if (event.descriptor == probe_listener_.get_descriptor()) {
        accept_path_probes(probe_listener_,
                           [this](const auto& probe) { handle_path_probe(probe); });
      } else {
        receive_packet(connections.at(event.label));
      }
    }
  }
}

void AckSender::handle_path_probe(const ack_protocol::PathProbe& probe) {
  try {
    streams_.find_or_add_connection(probe.source_address)
        .send_messages({{ack_protocol::FilterOnPath{probe.filter_id}}});
  } catch (const TemporaryError&) {
    // The source has exited. That is an error only once one of its records arrives.
    StreamTable::Connections& connections = streams_.get_connections();
    write_orders_.erase(&connections.at(probe.source_address));
    connections.erase(probe.source_address);
  }
}

std::vector<StreamId> AckSender::take_retired_streams() {
  if (retired_streams_.empty()) return {};
  std::ranges::sort(retired_streams_);
  for (auto& [connection, orders] : write_orders_) {
    orders.remove_retired_streams([this, address = connection->get_address()](StreamId stream) {
      return std::ranges::binary_search(retired_streams_, std::pair(address, stream));
    });
  }
  std::vector<StreamId> streams;
  for (const auto& [address, stream] : std::exchange(retired_streams_, {})) {
    streams_.evict_stream(address, stream);
    streams.push_back(stream);
    const std::scoped_lock lock(addresses_mutex_);
    source_addresses_.erase(stream);
  }
  return streams;
}

bool AckSender::is_stream_connected(StreamId stream) const {
  const std::scoped_lock lock(addresses_mutex_);
  const auto found = source_addresses_.find(stream);
  return found != source_addresses_.end() && AckSocket::connect_to_source(found->second);
}

bool AckSender::announce_known_source(uint64_t source_id) {
  using namespace ack_protocol;
  const auto socket = AckSocket::connect_to_source(BacklogReport::get_source_address(source_id));
  if (!socket) return false;
  socket->send_packet(encode_hello());
  socket->send_packet(encode_packets({{KnownSource{source_id}}}).front());
  return true;
}

void AckSender::receive_packet(SourceConnection& connection) {
  using namespace ack_protocol;
  std::vector<Message> messages = connection.receive_messages();
  // After a disconnection there is no reason to delay a commit, and no backlog report will come.
  if (!connection.is_open()) messages = {CommitRequest{}, BacklogReportEnd{.source_id = 0}};
  for (const Message& message : messages) handle_message(connection, message);
}

void AckSender::handle_message(const SourceConnection& connection,
                               const ack_protocol::Message& message) {
  using namespace ack_protocol;
  if (std::holds_alternative<CommitRequest>(message)) {
    is_commit_requested_ = true;
    const auto is_pending = [&](const auto& entry) {
      return entry.second.connection == &connection &&
             entry.second.last_seen > entry.second.last_acked;
    };
    if (std::ranges::none_of(streams_.get_streams(), is_pending))
      connection.send_messages({{NothingToCommit{}}});
  } else if (const auto* retired = std::get_if<RetiredStream>(&message)) {
    retired_streams_.emplace_back(connection.get_address(), retired->stream);
  } else if (const auto* identity = std::get_if<SourceIdentity>(&message)) {
    source_ids_.insert(identity->source_id);
  } else if (const auto* order = std::get_if<WriteOrder>(&message)) {
    write_orders_[&connection].add_order(*order);
    if (const auto* later =
            streams_.find_known_stream(connection.get_address(), order->later_stream);
        later != nullptr && get_ordered_ack(*later) >= order->later_position)
      report_dropped_ends(connection, {{later->id, later->last_acked}});
  } else if (backlog_handler_) {
    backlog_handler_(connection.get_address(), message);
  }
}

}  // namespace runnel
