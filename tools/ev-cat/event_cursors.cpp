#include "tools/ev-cat/event_cursors.hpp"

#include <utility>

#include "common/delivery/cursor.hpp"

namespace runnel::ev_cat {
namespace {

uint64_t parse_position(std::string_view cursor) {
  return cursor.empty() ? 0 : Cursor::parse_cursor_suffix(cursor).position;
}

}  // namespace

EventCursors::LineRange EventCursors::start_event(std::string_view cursor) {
  if (cursor.empty()) return {};
  const uint64_t position = parse_position(cursor);
  LineRange range{std::string(cursor.substr(0, Cursor::prefix_size)), position, position};
  StreamState& stream = streams_[range.stream_prefix];
  stream.previous_cursors[position] = std::exchange(stream.last_cursor, cursor);
  return range;
}

void EventCursors::extend_event(LineRange& range, std::string_view cursor) {
  if (cursor.empty()) return;
  range.last_position = parse_position(cursor);
  streams_[range.stream_prefix].last_cursor = cursor;
}

std::string EventCursors::finish_event(const LineRange& range) {
  if (range.stream_prefix.empty()) return "";
  std::string cursor = take_cursor(range);
  has_written_fragment_ |= cursor.empty();
  const bool holds_other_stream = streams_.size() > streams_.count(range.stream_prefix);
  if ((has_written_fragment_ || holds_other_stream) && !cursor.empty())
    cursor += Cursor::fragment_tag;
  return cursor;
}

std::string EventCursors::take_cursor(const LineRange& range) {
  const auto stream = streams_.find(range.stream_prefix);
  if (stream == streams_.end()) return "";
  auto& [last_cursor, previous_cursors] = stream->second;
  previous_cursors.erase(range.first_position);
  if (!previous_cursors.empty()) {
    const std::string& cursor = previous_cursors.begin()->second;
    return parse_position(cursor) >= range.last_position ? cursor : "";
  }
  std::string cursor = std::move(last_cursor);
  streams_.erase(stream);
  return cursor;
}

}  // namespace runnel::ev_cat
