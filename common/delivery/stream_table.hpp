// The streams that a filter or sink has seen in cursors, and its connections to their sources. This
// is the part that AckSender and DropReporter share.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/base/text.hpp"
#include "common/delivery/source_connection.hpp"

namespace runnel {

// One stream, as sent by one source process. Pointers to it are valid until it is evicted.
struct IncomingStream {
  StreamId id;
  const SourceConnection* connection;
  uint64_t last_seen = 0;
  uint64_t last_passed = 0;              // used by a filter
  uint64_t passed_cursorless_count = 0;  // used by a filter: its count at `last_passed`
  uint64_t last_acked = 0;               // used by a sink
  std::string filter_tags;               // the end of the latest cursor
  bool has_pending_message = false;
};

// The position of a record. `stream` is null if the record has no cursor.
struct StreamPosition {
  IncomingStream* stream = nullptr;
  uint64_t position = 0;
};

class StreamTable {
 public:
  using Connections = std::map<uint32_t, SourceConnection>;  // by address
  using Connector = std::function<void(SourceConnection&)>;

  // Calls `connector` once for each source address, when a cursor first names it.
  explicit StreamTable(Connector connector) : connector_(std::move(connector)) {}
  StreamTable(const StreamTable&) = delete;

  // Returns the stream of the non-empty `cursor`, or null if its prefix is malformed. Consecutive
  // records usually have the same stream, so the last result is cached.
  IncomingStream* find_stream(std::string_view cursor) {
    return cursor.substr(0, Cursor::prefix_size) == cached_prefix_ ? cached_stream_
                                                                   : find_or_add_stream(cursor);
  }

  // Returns null if no cursor has named `stream` of the source at `address`.
  const IncomingStream* find_known_stream(uint32_t address, StreamId stream) const {
    const auto entry = streams_.find(Cursor::format_prefix(address, stream));
    return entry == streams_.end() ? nullptr : &entry->second;
  }

  // Calls the connector if there is no connection to `address` yet.
  SourceConnection& find_or_add_connection(uint32_t address);

  // Evicts the entry of `stream` from the source at `address`, unless it has a pending message.
  void evict_stream(uint32_t address, StreamId stream);

  StringMap<IncomingStream>& get_streams() { return streams_; }
  Connections& get_connections() { return connections_; }

  // Includes `stream` in the next send_pending_messages().
  void schedule_message(IncomingStream& stream) {
    if (!std::exchange(stream.has_pending_message, true)) pending_streams_.push_back(&stream);
  }

  // Calls `build_message` for each scheduled stream, and sends the results in one batch per source.
  // `build_message` returns a message in a std::optional.
  template <class MessageBuilder>
  void send_pending_messages(MessageBuilder build_message) {
    std::map<const SourceConnection*, std::vector<ack_protocol::Message>> batches;
    for (IncomingStream* stream : pending_streams_) {
      stream->has_pending_message = false;
      if (const auto message = build_message(*stream))
        batches[stream->connection].emplace_back(*message);
    }
    pending_streams_.clear();
    for (const auto& [connection, messages] : batches) connection->send_messages(messages);
  }

 private:
  IncomingStream* find_or_add_stream(std::string_view cursor);

  Connector connector_;
  Connections connections_;
  StringMap<IncomingStream> streams_;  // by cursor prefix
  std::string_view cached_prefix_;
  IncomingStream* cached_stream_ = nullptr;
  std::vector<IncomingStream*> pending_streams_;
};

}  // namespace runnel
