#include "common/stream/line_splitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/units.hpp"

namespace runnel {

std::string_view take_fragment(std::string_view& bytes, size_t max_size) {
  size_t size = std::min(max_size, bytes.size());
  for (size_t backtrack_size = 0;
       size < bytes.size() && backtrack_size < 4 && backtrack_size < size; ++backtrack_size) {
    if ((bytes[size - backtrack_size] & 0xC0) != 0x80) {
      size -= backtrack_size;
      break;
    }
  }
  const std::string_view fragment = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return fragment;
}

std::string make_fragment_reason(size_t max_line_size) {
  return fmt::format("a piece of an event longer than {}", format_size(max_line_size));
}

template <size_t unit_size>
std::optional<Line> LineSplitter::take_line(std::string_view& unread, bool is_at_end) {
  // A constant encoding lets the compiler drop the code for UTF-16.
  const LineFormat format = unit_size == 1 ? LineFormat{format_.delimiter} : format_;
  const size_t max_size = is_fragmenting_ ? fragment_size_ : max_line_size_;
  const size_t max_window_size = max_size + 2 * unit_size;  // 2 for CRLF
  const std::string_view window = unread.substr(0, max_window_size);
  const size_t end = format.find_delimiter(window, searched_size_);
  const bool is_terminated = end != std::string_view::npos;
  if (!is_terminated && window.size() < max_window_size && (!is_at_end || unread.empty())) {
    searched_size_ = window.size();
    return std::nullopt;
  }
  std::string_view text = window.substr(0, end);
  if (is_terminated && format.ends_with_character(text, '\r') && format.delimiter == '\n')
    text.remove_suffix(unit_size);
  if (text.size() > max_size) return take_line_fragment(unread);
  unread.remove_prefix(is_terminated ? end + unit_size : text.size());
  searched_size_ = 0;
  return Line{text, std::exchange(is_fragmenting_, false), !is_terminated};
}

std::optional<Line> LineSplitter::take_next_line(std::string_view& unread, bool is_at_end) {
  if (format_.get_unit_size() == 1) [[likely]] {
    return take_line<1>(unread, is_at_end);
  }
  return take_line<2>(unread, is_at_end);
}

Line LineSplitter::take_line_fragment(std::string_view& unread) {
  searched_size_ = 0;
  is_fragmenting_ = true;
  if (format_.get_unit_size() == 1) return {take_fragment(unread, fragment_size_), true};
  const std::string_view fragment = unread.substr(0, fragment_size_ / 2 * 2);
  unread.remove_prefix(fragment.size());
  return {fragment, true};
}

}  // namespace runnel
