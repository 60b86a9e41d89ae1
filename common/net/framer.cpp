#include "common/net/framer.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/net/syslog_priority.hpp"

namespace runnel {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t max_count_digits = 9;
constexpr size_t max_counted_prefix_size = max_count_digits + std::string_view(" <191>").size();
constexpr std::string_view terminators{"\n\0", 2};

// Removes an octet count and its space from `bytes`. Returns 0 and removes nothing if there is
// none.
size_t take_octet_count(std::string_view& bytes) {
  std::string_view remaining = bytes;
  const std::string_view digits = take_digits(remaining, max_count_digits);
  if (digits.empty() || digits.front() == '0' || !consume_prefix(remaining, " ")) return 0;
  bytes = remaining;
  return parse_digits(digits);
}

// Returns '<' for a syslog message, '{' for a JSON object, and '\0' for anything else.
char get_start_byte(std::string_view bytes) {
  if (starts_with_priority(bytes)) return '<';
  return bytes.starts_with('{') ? '{' : '\0';
}

}  // namespace

bool starts_with_octet_count(std::string_view bytes) {
  return take_octet_count(bytes) > 0 && starts_with_priority(bytes);
}

Framer::Framer(Framing framing, size_t max_event_size)
    : max_event_size_(max_event_size), splitter_(max_event_size, max_event_size) {
  set_framing(framing);
}

void Framer::set_framing(Framing framing) {
  framing_ = framing;
  if (framing == Framing::nul) splitter_.set_terminator('\0');
}

void Framer::detect_framing(std::string_view unread, bool at_end) {
  if (starts_with_octet_count(unread)) return set_framing(Framing::octet);
  if (has_adjacent_objects(unread)) {
    object_scanner_ = {};
    return set_framing(Framing::json);
  }
  const bool is_over_limit = unread.size() > std::max(max_event_size_, max_counted_prefix_size);
  if (unread.find_first_of(terminators, searched_size_) != npos || is_over_limit || at_end) {
    start_byte_ = get_start_byte(unread);
    searched_size_ = 0;
    return set_framing(Framing::lf);
  }
  searched_size_ = unread.size();
}

bool Framer::has_adjacent_objects(std::string_view unread) {
  constexpr std::string_view object_prefix = "{\"";
  if (!unread.starts_with(object_prefix)) return false;
  unread = unread.substr(0, max_event_size_);
  const size_t size = object_scanner_.measure_object(unread);
  if (size == 0 || unread[size - 1] != '}') return false;
  unread.remove_prefix(size);
  consume_prefix(unread, " ");
  return unread.starts_with(object_prefix);
}

std::optional<Line> Framer::read_json_object(std::string_view& unread, bool at_end) {
  constexpr std::string_view separators{" \t\r\n\0", 5};
  if (!is_frame_fragmented_)
    unread.remove_prefix(std::min(unread.find_first_not_of(separators), unread.size()));
  const size_t size = object_scanner_.measure_object(unread.substr(0, max_event_size_));
  if (size == 0 && unread.size() > max_event_size_) return take_fragment(unread);
  if (size == 0 && (!at_end || unread.empty())) return std::nullopt;
  std::string_view text = unread.substr(0, size == 0 ? npos : size);
  unread.remove_prefix(text.size());
  if (text.ends_with('\0')) text.remove_suffix(1);
  object_scanner_ = {};
  return Line{strip_line_ending(text), std::exchange(is_frame_fragmented_, false), size == 0};
}

// Selects NUL framing if the first NUL, at `nul_index`, terminates the first message. Python's
// SysLogHandler and GELF terminate each message with a NUL, and their first message may contain
// line endings.
void Framer::detect_nul_framing(std::string_view unread, size_t nul_index) {
  const char start_byte = std::exchange(start_byte_, '\0');
  const std::string_view message = unread.substr(0, nul_index);
  const auto lines = split_text(message, '\n');
  const bool has_second_message =
      std::any_of(lines.begin() + (emitted_line_count_ > 0 ? 0 : 1), lines.end(),
                  [&](auto line) { return get_start_byte(line) == start_byte; });
  const bool ends_message =
      start_byte == '<' || message.empty() || strip_line_ending(message).ends_with('}');
  if (!has_second_message && ends_message &&
      (nul_index + 1 == unread.size() || unread[nul_index + 1] == start_byte))
    set_framing(Framing::nul);
}

std::optional<Line> Framer::read_first_message_line(std::string_view& unread, bool at_end) {
  const std::optional<Line> line = splitter_.take_next_line(unread, at_end);
  searched_size_ = unread.size();
  if (line && ++emitted_line_count_ > 1 && get_start_byte(line->text) == start_byte_)
    start_byte_ = '\0';
  return line;
}

// Returns the rest of a NUL-terminated message whose first lines were returned before its NUL
// arrived, and sets the error if that split the message.
std::optional<Line> Framer::read_first_message_end(std::string_view& unread, bool at_end) {
  const std::string_view first_byte = unread.substr(0, 1);
  std::optional<Line> line = read_delimited_event(unread, at_end);
  if (!line || (line->text.empty() && emitted_line_count_ == 1)) return line;
  if (line->text.empty()) line->text = first_byte;  // an empty event could not carry the mark
  error_ = "the end of a message whose first lines came as separate events; use --framing nul";
  return line;
}

std::optional<Line> Framer::read_next_event_slow(std::string_view& unread, bool at_end) {
  if (framing_ == Framing::automatic) detect_framing(unread, at_end);
  if (framing_ == Framing::automatic) return std::nullopt;
  if (framing_ == Framing::json) return read_json_object(unread, at_end);
  if (framing_ == Framing::nul) error_ = {};
  if (start_byte_ != '\0') {
    const size_t nul_index = unread.find('\0', searched_size_);
    if (nul_index == npos) return read_first_message_line(unread, at_end);
    detect_nul_framing(unread, nul_index);
    if (framing_ == Framing::nul && emitted_line_count_ > 0)
      return read_first_message_end(unread, at_end);
  }
  if (framing_ == Framing::octet &&
      (remaining_frame_size_ > 0 || read_octet_count(unread, at_end))) {
    return read_counted_frame(unread, at_end);
  }
  if (framing_ == Framing::octet) return std::nullopt;
  return read_delimited_event(unread, at_end);
}

std::optional<Line> Framer::read_delimited_event(std::string_view& unread, bool at_end) {
  std::optional<Line> line = splitter_.take_next_line(unread, at_end);
  if (line && framing_ == Framing::nul && !line->is_fragment)
    line->text = strip_line_ending(line->text);
  return line;
}

// Returns whether a valid count was read. An invalid one switches to line framing.
bool Framer::read_octet_count(std::string_view& unread, bool at_end) {
  while (!unread.empty() && (unread.front() == '\r' || terminators.find(unread.front()) != npos)) {
    unread.remove_prefix(1);  // some senders also terminate their counted frames
  }
  remaining_frame_size_ = take_octet_count(unread);
  is_frame_fragmented_ = false;
  if (remaining_frame_size_ > 0 || unread.empty()) return remaining_frame_size_ > 0;
  if (at_end || unread.size() > max_count_digits || !std::ranges::all_of(unread, is_digit)) {
    error_ = invalid_count_error;
    set_framing(Framing::lf);
  }
  return false;
}

std::optional<Line> Framer::read_counted_frame(std::string_view& unread, bool at_end) {
  if (remaining_frame_size_ > max_event_size_ && unread.size() > max_event_size_)
    return take_fragment(unread);
  const bool is_complete = unread.size() >= remaining_frame_size_;
  if (!is_complete && (!at_end || unread.empty())) return std::nullopt;
  if (!is_complete) error_ = "the event is shorter than its octet count";
  const std::string_view text = unread.substr(0, remaining_frame_size_);
  unread.remove_prefix(text.size());
  remaining_frame_size_ = 0;
  return Line{is_frame_fragmented_ ? text : strip_line_ending(text), is_frame_fragmented_,
              !is_complete};
}

std::optional<Line> Framer::take_fragment(std::string_view& unread) {
  if (unread.empty()) return std::nullopt;
  if (framing_ == Framing::automatic) set_framing(Framing::lf);
  searched_size_ = 0;
  if (framing_ == Framing::json) {
    const std::string_view fragment = runnel::take_fragment(unread, max_event_size_);
    object_scanner_.discard_prefix(fragment.size());
    is_frame_fragmented_ = true;
    return Line{fragment, true};
  }
  if (framing_ != Framing::octet) return splitter_.take_line_fragment(unread);
  if (remaining_frame_size_ == 0) return std::nullopt;  // `unread` is an incomplete count
  const std::string_view fragment = runnel::take_fragment(unread, max_event_size_);
  remaining_frame_size_ -= fragment.size();
  is_frame_fragmented_ = true;
  return Line{fragment, true};
}

size_t Framer::get_append_size(std::string_view incoming, size_t pending_size) const {
  if (framing_ == Framing::automatic || framing_ == Framing::json || start_byte_ != '\0')
    return incoming.size();
  if (framing_ == Framing::octet)
    return std::min(remaining_frame_size_ > pending_size ? remaining_frame_size_ - pending_size : 1,
                    incoming.size());
  return std::min(incoming.find(splitter_.get_terminator()), incoming.size() - 1) + 1;
}

}  // namespace runnel
