#include "tools/dir-tail/decoding/event_joiner.hpp"

#include <algorithm>
#include <functional>

namespace runnel::dir_tail {
namespace {

constexpr std::string_view unfinished_line_reason =
    "a piece of a line whose end is not in its file";
// An event does not continue after this many bytes of the other stream, whatever their times.
constexpr size_t max_event_gap_size = mebibyte;

}  // namespace

void EventJoiner::add_line(const Event& line, bool is_partial) {
  StreamState& state = streams_.at(static_cast<size_t>(line.stream));
  if (line.stream != Event::Stream::none) expire_open_events(line);
  if (is_partial || state.partial_line) return add_partial_line(state, line, is_partial);
  add_whole_line(state, line);
}

// The runtime's times stand in for the timers, so a backlog is joined as it would have been live,
// and the last event of a quiet stream does not hold back a busy one.
void EventJoiner::expire_open_events(const Event& line) {
  for (StreamState& state : streams_) {
    if (state.partial_line && state.partial_line->range.stream != line.stream &&
        line.epoch_millis - state.partial_line->last_epoch_millis > partial_line_timeout.count()) {
      flush_partial_line(state, unfinished_line_reason);
    }
    if (state.event && !state.partial_line &&
        (line.epoch_millis - state.event->last_epoch_millis > multiline_timeout.count() ||
         line.begin - state.event->range.end > max_event_gap_size)) {
      flush_event(state);
    }
  }
}

void EventJoiner::add_partial_line(StreamState& state, const Event& line, bool is_partial) {
  std::string_view mark;
  if (state.partial_line &&
      state.partial_line->text.size() + line.text.size() > dependencies_.max_event_size) {
    mark = dependencies_.fragment_reason;
    state.partial_line->range.is_continued = true;
    flush_partial_line(state, mark);
  }
  if (!state.partial_line) state.partial_line = PartialLine{line};
  PartialLine& partial_line = *state.partial_line;
  partial_line.text += line.text;
  partial_line.range.end = line.end;
  partial_line.last_epoch_millis = line.epoch_millis;
  if (!mark.empty()) partial_line.range.mark = mark;
  if (!is_partial) flush_partial_line(state, partial_line.range.mark);
}

void EventJoiner::flush_partial_line(StreamState& state, std::string_view mark) {
  if (!state.partial_line) return;
  Event line = state.partial_line->range;
  line.text = state.partial_line->text;
  line.mark = mark;
  add_whole_line(state, line);
  state.partial_line.reset();
}

void EventJoiner::add_whole_line(StreamState& state, Event line) {
  if (line.mark.empty() && dependencies_.charset.is_enabled()) {
    const auto [text, error] = dependencies_.charset.convert_line(line.text);
    line.text = text;
    line.mark = error;
  }
  if (dependencies_.start_pattern == nullptr) return add_event(line);
  auto outcome = MultilineEvent::Outcome::starts_event;
  if (state.event && line.mark.empty()) {
    outcome = state.event->lines.add_line(*dependencies_.start_pattern, line.text);
    if (outcome == MultilineEvent::Outcome::joined) {
      state.event->range.end = line.end;
      state.event->last_epoch_millis = line.epoch_millis;
      return;
    }
    state.event->range.is_continued = outcome == MultilineEvent::Outcome::starts_fragment;
  }
  flush_event(state);
  if (!line.mark.empty() || line.text.empty()) return add_event(line);
  const bool is_fragment = outcome == MultilineEvent::Outcome::starts_fragment;
  state.event =
      OpenEvent{line, {line.text, is_fragment, dependencies_.max_event_size}, line.epoch_millis};
}

void EventJoiner::flush_event(StreamState& state, bool is_forced) {
  if (!state.event) return;
  Event event = state.event->range;
  event.text = state.event->lines.get_body();
  if (is_forced || state.event->lines.is_fragment()) event.mark = dependencies_.fragment_reason;
  add_event(event);
  state.event.reset();
}

void EventJoiner::add_event(Event event) {
  const std::string_view range = dependencies_.range_bytes;
  const bool is_in_range = std::less_equal()(range.data(), event.text.data()) &&
                           std::less()(event.text.data(), range.data() + range.size());
  if (!is_in_range) event.text = dependencies_.arena.copy_bytes(event.text);
  events_.push_back(event);
}

void EventJoiner::flush_events(bool is_forced) {
  for (StreamState& state : streams_) {
    flush_partial_line(state, is_forced ? dependencies_.fragment_reason : unfinished_line_reason);
    flush_event(state, is_forced);
  }
}

bool EventJoiner::has_partial_line() const {
  return std::ranges::any_of(
      streams_, [](const StreamState& state) { return state.partial_line.has_value(); });
}

size_t EventJoiner::get_open_offset() const {
  size_t offset = SIZE_MAX;
  for (const StreamState& state : streams_) {
    if (state.partial_line) offset = std::min(offset, state.partial_line->range.begin);
    if (state.event) offset = std::min(offset, state.event->range.begin);
  }
  return offset;
}

}  // namespace runnel::dir_tail
