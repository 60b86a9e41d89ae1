// Splits a byte stream into lines, which by default end in LF or CRLF. The caller owns the buffer.
//
// A line longer than `max_line_size` is returned as fragments. All of them are flagged, including
// the last, so none can be mistaken for a complete line. The bytes of an incomplete line are
// searched only once.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/stream/line_format.hpp"

namespace runnel {

struct Line {
  std::string_view text;  // without the terminator
  bool is_fragment = false;
  bool is_unterminated = false;  // the input ended before a terminator
};

// Removes and returns a prefix of `bytes` of at most `max_size` bytes. Where possible it ends at a
// UTF-8 character boundary.
std::string_view take_fragment(std::string_view& bytes, size_t max_size);

// Returns the mark for a fragment of a line longer than `max_line_size`.
std::string make_fragment_reason(size_t max_line_size);

class LineSplitter {
 public:
  LineSplitter(size_t max_line_size, size_t fragment_size, bool starts_inside_line = false)
      : max_line_size_(max_line_size),
        fragment_size_(fragment_size),
        is_fragmenting_(starts_inside_line) {}

  // Makes `terminator` the only line ending. Call it before the first line is taken.
  void set_terminator(char terminator) { format_.delimiter = terminator; }
  char get_terminator() const { return format_.delimiter; }
  void set_format(LineFormat format) { format_ = format; }

  // Removes and returns the first line of `unread`. After nullopt, the next call must pass the same
  // bytes, either with more appended or with `is_at_end`, which makes them the last line.
  std::optional<Line> take_next_line(std::string_view& unread, bool is_at_end);

  // Returns whether take_next_line() has seen an incomplete line. If not, the caller may remove
  // whole lines from the buffer itself.
  bool is_inside_line() const { return searched_size_ > 0 || is_fragmenting_; }

  // Removes and returns the start of an incomplete line that the caller cannot buffer any longer.
  // The remainder of that line is returned as fragments too.
  Line take_line_fragment(std::string_view& unread);

  // As for Framer::visit_state(). The search starts again.
  void visit_state(auto& visit) { visit(is_fragmenting_, format_.delimiter); }

 private:
  template <size_t unit_size>
  std::optional<Line> take_line(std::string_view& unread, bool is_at_end);

  size_t max_line_size_;
  size_t fragment_size_;
  size_t searched_size_ = 0;
  bool is_fragmenting_;
  LineFormat format_;
};

}  // namespace runnel
