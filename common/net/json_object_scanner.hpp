// Finds the end of a JSON object in input that arrives in pieces, and reads each byte once. It
// matches braces outside strings, and validates nothing. An LF or a NUL also ends the object, so
// that an unbalanced one cannot absorb the events after it.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

namespace runnel {

class JsonObjectScanner {
 public:
  // Returns the size of the object, including a terminator, or 0 if it is incomplete. `bytes` must
  // start with the bytes of the previous call.
  size_t measure_object(std::string_view bytes) {
    while (!is_complete_ && scanned_size_ < bytes.size()) scan_byte(bytes[scanned_size_++]);
    return is_complete_ ? scanned_size_ : 0;
  }

  // Accounts for `size` bytes that the caller has removed from the start of the object.
  void discard_prefix(size_t size) { scanned_size_ -= std::min(size, scanned_size_); }

  // As for Framer::visit_state().
  void visit_state(auto& visit) {
    visit(scanned_size_, depth_, is_in_string_, is_escaped_, is_complete_);
  }

 private:
  void scan_byte(char byte) {
    is_complete_ = byte == '\n' || byte == '\0';
    if (std::exchange(is_escaped_, false)) return;
    if (byte == '"') {
      is_in_string_ = !is_in_string_;
    } else if (is_in_string_) {
      is_escaped_ = byte == '\\';
    } else if (byte == '{') {
      ++depth_;
    } else if (byte == '}' && depth_ > 0) {
      is_complete_ = --depth_ == 0;
    }
  }

  size_t scanned_size_ = 0;
  size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool is_complete_ = false;
};

}  // namespace runnel
