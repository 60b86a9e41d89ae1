// Splits a byte stream into events: lines, NUL-terminated messages, or the octet-counted frames of
// RFC 6587. As with LineSplitter, the caller buffers the input, and an event longer than
// `max_event_size` is returned as fragments.
//
// Framing::automatic detects the framing once, from the first event. It selects lines unless the
// bytes clearly indicate otherwise: "200 OK" has no octet count, and a NUL inside a binary line is
// not a terminator. It selects Framing::json if a second JSON object directly follows the first.
//
// After an invalid octet count, the start of the next frame is unknown. Closing the connection
// would lose the data in flight, so the remaining input is read as lines, and get_error() reports
// that.
#pragma once

#include <optional>
#include <string_view>

#include "common/net/json_object_scanner.hpp"
#include "common/stream/line_splitter.hpp"

namespace runnel {

enum class Framing { automatic, lf, nul, octet, json };

// Returns whether `bytes` starts with an octet count and a syslog priority, like "25 <14>".
bool starts_with_octet_count(std::string_view bytes);

inline std::string_view strip_line_ending(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

class Framer {
 public:
  Framer(Framing framing, size_t max_event_size);

  // Removes the next event from `unread`. If it returns none, the next call must pass the remaining
  // bytes followed by new input, or set `at_end` to get them as the last event.
  std::optional<Line> read_next_event(std::string_view& unread, bool at_end) {
    return framing_ == Framing::lf && start_byte_ == '\0' ? splitter_.take_next_line(unread, at_end)
                                                          : read_next_event_slow(unread, at_end);
  }

  // Removes the start of the incomplete event in `unread`, if there is one, for a caller that
  // cannot buffer it any longer. The remainder of that event is returned as fragments too.
  std::optional<Line> take_fragment(std::string_view& unread);

  // Returns how many bytes of `incoming` to append to an incomplete event of `pending_size` bytes
  // before the next call of read_next_event(). The result is at least 1.
  size_t get_append_size(std::string_view incoming, size_t pending_size) const;

  // Returns the mark for the last event returned, or "" if its framing is valid.
  std::string_view get_error() const { return error_; }

  bool is_reading_lines() const { return framing_ == Framing::lf; }

  // Passes references to all that depends on the input so far, so that `visit` can save it, or
  // restore it into a new Framer.
  void visit_state(auto& visit) {
    bool has_invalid_count = error_ == invalid_count_error;
    visit(framing_, start_byte_, emitted_line_count_, remaining_frame_size_, is_frame_fragmented_,
          has_invalid_count);
    if (has_invalid_count) error_ = invalid_count_error;
    splitter_.visit_state(visit);
    object_scanner_.visit_state(visit);
  }

 private:
  static constexpr std::string_view invalid_count_error =
      "an octet count is missing or wrong, so the rest was read as lines; see --framing";

  std::optional<Line> read_next_event_slow(std::string_view& unread, bool at_end);
  void detect_framing(std::string_view unread, bool at_end);
  void detect_nul_framing(std::string_view unread, size_t nul_index);
  std::optional<Line> read_first_message_line(std::string_view& unread, bool at_end);
  std::optional<Line> read_first_message_end(std::string_view& unread, bool at_end);
  std::optional<Line> read_delimited_event(std::string_view& unread, bool at_end);
  bool has_adjacent_objects(std::string_view unread);
  std::optional<Line> read_json_object(std::string_view& unread, bool at_end);
  void set_framing(Framing framing);
  bool read_octet_count(std::string_view& unread, bool at_end);
  std::optional<Line> read_counted_frame(std::string_view& unread, bool at_end);

  Framing framing_;
  size_t max_event_size_;
  LineSplitter splitter_;
  size_t searched_size_ = 0;  // bytes already searched for the first terminator
  // The first byte of the first message, while a NUL could still terminate it; otherwise '\0'.
  char start_byte_ = '\0';
  size_t emitted_line_count_ = 0;  // while `start_byte_` is set
  JsonObjectScanner object_scanner_;
  size_t remaining_frame_size_ = 0;
  bool is_frame_fragmented_ = false;
  std::string_view error_;
};

}  // namespace runnel
