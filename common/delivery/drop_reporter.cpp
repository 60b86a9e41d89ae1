#include "common/delivery/drop_reporter.hpp"

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/process/poller.hpp"

namespace runnel {

DropReporter::DropReporter(bool output_has_cursors)
    : streams_([](SourceConnection& connection) { connection.try_open_connection(); }),
      filter_id_(static_cast<uint32_t>(generate_random_number())),
      filter_tag_(fmt::format("+{:x}", filter_id_)),
      output_has_cursors_(output_has_cursors) {}

StreamPosition DropReporter::track_cursor(std::string_view cursor) {
  IncomingStream* const stream = streams_.find_stream(cursor);
  if (stream == nullptr) return {};
  const auto [position, filter_tags] = Cursor::parse_cursor_suffix(cursor);
  if (position <= stream->last_seen) return {};
  if (std::exchange(stream->last_seen, position) == 0) stream->filter_tags = filter_tags;
  return {stream, position};
}

void DropReporter::append_filter_tag(Record& record) {
  record.set_cursor(tagged_cursor_.assign(record.get_cursor()).append(filter_tag_));
}

void DropReporter::send_drop_reports() {
  using ack_protocol::DropReport;
  streams_.send_pending_messages([this](const IncomingStream& stream) -> std::optional<DropReport> {
    // The ack for a passed record also covers the records that were dropped before it.
    if (stream.last_passed == stream.last_seen) return std::nullopt;
    // A record without a cursor may be a fragment of a dropped one, and has no ack of its own.
    if (stream.passed_cursorless_count != passed_cursorless_count_) return std::nullopt;
    if (stream.last_passed == 0) probe_path(stream);
    return DropReport{stream.id, stream.last_passed, stream.last_seen, filter_id_};
  });
  if (streams_.get_streams().size() > checked_stream_count_) evict_retired_streams();
}

// Does what the cursor of a passed record would: it names this filter and those before it.
void DropReporter::probe_path(const IncomingStream& stream) {
  if (!output_has_cursors_ || !stream.connection->is_open()) return;
  for (const uint64_t filter_id : Cursor::parse_filter_ids(stream.filter_tags + filter_tag_))
    prober_.add_probe(stream.connection->get_address(), filter_id);
}

void DropReporter::evict_retired_streams() {
  for (auto& [address, connection] : streams_.get_connections()) {
    while (connection.is_open() && wait_until_readable(connection.get_descriptor(), Clock::now())) {
      for (const ack_protocol::Message& message : connection.receive_messages()) {
        if (const auto* retired = std::get_if<ack_protocol::RetiredStream>(&message))
          streams_.evict_stream(address, retired->stream);
      }
    }
  }
  checked_stream_count_ = streams_.get_streams().size();
}

}  // namespace runnel
