// Decodes a byte range of a file into events. It keeps nothing between two calls, and the events
// depend only on the bytes from the start of the range. So a replay from the boundary after any
// event produces the same events.
#pragma once

#include <optional>
#include <vector>

#include "common/stream/text_options.hpp"
#include "tools/dir-tail/decoding/container_log.hpp"
#include "tools/dir-tail/decoding/event_joiner.hpp"

namespace runnel::dir_tail {

struct DecoderOptions {
  TextOptions text;
  std::optional<std::string> multiline;
  bool is_container_log = false;
  size_t max_event_size = max_body_size;
};

class EventDecoder {
 public:
  struct ByteRange {
    std::string_view bytes;
    LineFormat format;
    bool starts_file = false;
    bool starts_inside_line = false;
    bool is_final = false;  // the end of `bytes` terminates the last event
  };

  // What follows the last event.
  struct Remainder {
    size_t lines_end = 0;           // the end of the last complete line
    bool has_partial_line = false;  // of a container
  };

  // Throws UsageError if the charset or the pattern is invalid.
  explicit EventDecoder(const DecoderOptions& options);

  // Returns the format that the options name, which a file's BOM may override.
  LineFormat get_line_format() const { return line_format_; }

  // Replaces `events` with the complete events of `range`, ordered by their ends. The last one ends
  // at a boundary. They are valid until the next call, and no longer than the bytes.
  Remainder decode_events(const ByteRange& range, std::vector<Event>& events);

 private:
  template <class Function>
  size_t visit_lines(const ByteRange& range, Function visit_line) const;
  Remainder join_lines(const ByteRange& range, std::vector<Event>& events);
  void add_container_line(Event line, EventJoiner& joiner);

  size_t max_event_size_;
  std::string fragment_reason_;
  CharsetConverter charset_;
  LineFormat line_format_;
  std::optional<Regex> start_pattern_;
  std::optional<ContainerLineParser> container_parser_;
  Arena arena_;
};

}  // namespace runnel::dir_tail
