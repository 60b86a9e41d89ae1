#include "common/delivery/stream_table.hpp"

namespace runnel {

IncomingStream* StreamTable::find_or_add_stream(std::string_view cursor) {
  const std::string_view prefix = cursor.substr(0, Cursor::prefix_size);
  auto entry = streams_.find(prefix);
  if (entry == streams_.end()) {
    const auto parsed = Cursor::parse_cursor(cursor);
    if (!parsed) return nullptr;
    const SourceConnection& connection = find_or_add_connection(parsed->address);
    entry = streams_.emplace(prefix, IncomingStream{parsed->stream, &connection}).first;
  }
  cached_prefix_ = entry->first;
  cached_stream_ = &entry->second;
  return cached_stream_;
}

SourceConnection& StreamTable::find_or_add_connection(uint32_t address) {
  const auto [entry, is_new] = connections_.try_emplace(address, address);
  if (is_new) connector_(entry->second);
  return entry->second;
}

void StreamTable::evict_stream(uint32_t address, StreamId stream) {
  const auto entry = streams_.find(Cursor::format_prefix(address, stream));
  if (entry == streams_.end() || entry->second.has_pending_message) return;
  cached_prefix_ = {};
  cached_stream_ = nullptr;
  streams_.erase(entry);
}

}  // namespace runnel
