#include "tools/dir-tail/decoding/event_decoder.hpp"

#include <algorithm>
#include <ranges>

namespace runnel::dir_tail {
namespace {

// Orders `events` by their ends, and removes those after the last boundary. `open_offset` is where
// the first incomplete event begins.
void keep_events_to_boundary(std::vector<Event>& events, size_t open_offset) {
  if (!std::ranges::is_sorted(events, {}, &Event::end)) std::ranges::sort(events, {}, &Event::end);
  for (Event& event : std::views::reverse(events)) {
    event.ends_at_boundary = event.end <= open_offset;
    open_offset = std::min(open_offset, event.begin);
  }
  while (!events.empty() && !events.back().ends_at_boundary) events.pop_back();
}

}  // namespace

EventDecoder::EventDecoder(const DecoderOptions& options)
    : max_event_size_(options.max_event_size),
      fragment_reason_(make_fragment_reason(options.max_event_size)),
      charset_(options.text.charset, true),
      line_format_{options.text.delimiter, charset_.get_encoding()} {
  if (options.multiline) start_pattern_.emplace(*options.multiline);
  if (!options.is_container_log) return;
  if (line_format_.delimiter != '\n' || line_format_.get_unit_size() != 1) {
    throw UsageError(
        "--container reads lines that end in an LF byte; omit --delimiter and --charset UTF-16");
  }
  container_parser_.emplace();
}

// Passes each complete line to `visit_line` as an Event. Returns the end of the last one.
template <class Function>
size_t EventDecoder::visit_lines(const ByteRange& range, Function visit_line) const {
  LineSplitter splitter(max_event_size_, max_event_size_, range.starts_inside_line);
  splitter.set_format(range.format);
  std::string_view unread = range.bytes;
  size_t begin = 0;
  while (const auto line = splitter.take_next_line(unread, range.is_final)) {
    Event event{.text = line->text, .begin = begin, .end = range.bytes.size() - unread.size()};
    if (line->is_fragment) [[unlikely]] {
      event.mark = fragment_reason_;
    }
    if (begin == 0 && range.starts_file) [[unlikely]] {
      event.text = range.format.remove_bom(event.text);
      if (line->is_unterminated && !line->is_fragment)
        event.mark = range.format.find_delimiter_error(event.text).value_or("");
    }
    visit_line(event);
    begin = event.end;
  }
  return begin;
}

EventDecoder::Remainder EventDecoder::decode_events(const ByteRange& range,
                                                    std::vector<Event>& events) {
  events.clear();
  if (start_pattern_ || container_parser_ || charset_.is_enabled())
    return join_lines(range, events);
  return {visit_lines(range, [&](const Event& line) { events.push_back(line); })};
}

EventDecoder::Remainder EventDecoder::join_lines(const ByteRange& range,
                                                 std::vector<Event>& events) {
  arena_.clear();
  charset_.set_encoding(range.format.encoding);
  EventJoiner joiner({start_pattern_ ? &*start_pattern_ : nullptr, charset_, range.bytes, arena_,
                      max_event_size_, fragment_reason_},
                     events);
  // The events of two streams can overlap without end, so a boundary is forced at this size.
  const size_t max_range_size = 8 * max_event_size_;
  const bool is_oversized = range.bytes.size() > max_range_size;
  ByteRange limited_range = range;
  limited_range.bytes = range.bytes.substr(0, max_range_size);
  limited_range.is_final &= !is_oversized;
  const size_t lines_end = visit_lines(limited_range, [&](const Event& line) {
    container_parser_ ? add_container_line(line, joiner) : joiner.add_line(line, false);
  });
  const size_t open_offset = joiner.get_open_offset();
  std::vector<Event> complete_events = is_oversized ? events : std::vector<Event>();
  if (limited_range.is_final) joiner.flush_events(false);
  keep_events_to_boundary(events, limited_range.is_final ? SIZE_MAX : open_offset);
  if (is_oversized && events.empty()) {
    events = std::move(complete_events);
    joiner.flush_events(true);
    keep_events_to_boundary(events, SIZE_MAX);
  }
  return {lines_end, joiner.has_partial_line()};
}

void EventDecoder::add_container_line(Event line, EventJoiner& joiner) {
  const auto parsed = line.mark.empty() ? container_parser_->parse_line(line.text) : std::nullopt;
  if (parsed) {
    line.text = parsed->text;
    line.epoch_millis = parsed->epoch_millis;
    line.stream =
        parsed->is_stderr ? Event::Stream::standard_error : Event::Stream::standard_output;
  } else if (line.mark.empty()) {
    line.mark = "the line is in neither CRI's format nor Docker's, which --container expects";
  }
  joiner.add_line(line, parsed && parsed->is_partial);
}

}  // namespace runnel::dir_tail
