// Joins the lines of one byte range into events: first the partial lines of a container, and then
// the lines of a multi-line event. stdout and stderr interleave, so each is joined separately.
//
// Every decision depends only on the lines, and never on a clock, so a replay repeats it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/base/arena.hpp"
#include "common/multiline/multiline_event.hpp"
#include "common/stream/charset_converter.hpp"
#include "tools/dir-tail/decoding/event.hpp"

namespace runnel::dir_tail {

// How long a line awaits its end.
inline constexpr Duration partial_line_timeout = std::chrono::seconds(30);

class EventJoiner {
 public:
  struct Dependencies {
    Regex* start_pattern;  // null if every line is an event
    CharsetConverter& charset;
    std::string_view range_bytes;
    Arena& arena;  // stores the text of the events that are not part of `range_bytes`
    size_t max_event_size;
    std::string_view fragment_reason;
  };

  // Appends each complete event to `events`.
  EventJoiner(Dependencies dependencies, std::vector<Event>& events)
      : dependencies_(dependencies), events_(events) {}

  // A line with a mark is an event by itself.
  void add_line(const Event& line, bool is_partial);

  // Completes the open events. A partial line is marked, and with `is_forced` every event is.
  void flush_events(bool is_forced);

  bool has_partial_line() const;
  // Returns the offset of the first byte of an open event, or SIZE_MAX.
  size_t get_open_offset() const;

 private:
  struct PartialLine {
    Event range;
    std::string text;
    int64_t last_epoch_millis = 0;
  };
  struct OpenEvent {
    Event range;
    MultilineEvent lines;
    int64_t last_epoch_millis = 0;
  };
  struct StreamState {
    std::optional<PartialLine> partial_line;
    std::optional<OpenEvent> event;
  };

  void expire_open_events(const Event& line);
  void add_partial_line(StreamState& state, const Event& line, bool is_partial);
  void flush_partial_line(StreamState& state, std::string_view mark);
  void add_whole_line(StreamState& state, Event line);
  void flush_event(StreamState& state, bool is_forced = false);
  void add_event(Event event);

  Dependencies dependencies_;
  std::vector<Event>& events_;
  std::array<StreamState, 3> streams_;  // by Event::Stream
};

}  // namespace runnel::dir_tail
