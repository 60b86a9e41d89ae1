// Appends one JSON object to a buffer, member by member. Keys and strings must be UTF-8.
#pragma once

#include <string_view>
#include <utility>

#include "common/base/text.hpp"
#include "common/json/writer.hpp"

namespace runnel::ev_edit {

// Returns whether `text` is a JSON number without an exponent, which could also be a hex id.
inline bool is_decimal_number(std::string_view text) {
  consume_prefix(text, "-");
  const std::string_view integer = take_digits(text, SIZE_MAX);
  if (integer.empty() || (integer.size() > 1 && integer.starts_with('0'))) return false;
  return (!consume_prefix(text, ".") || !take_digits(text, SIZE_MAX).empty()) && text.empty();
}

class ObjectWriter {
 public:
  explicit ObjectWriter(Buffer& json) : json_(json) { json_.append_bytes('{'); }

  // Returns the buffer to which the caller appends the value.
  Buffer& add_key(std::string_view key) {
    if (!std::exchange(is_empty_, false)) json_.append_bytes(',');
    json::append_string(key, json_);
    json_.append_bytes(':');
    return json_;
  }

  void add_string(std::string_view key, std::string_view text) {
    json::append_string(text, add_key(key));
  }
  void add_json(std::string_view key, std::string_view json) { add_key(key).append_bytes(json); }
  void add_number_or_string(std::string_view key, std::string_view text) {
    is_decimal_number(text) ? add_json(key, text) : add_string(key, text);
  }
  // If the escapes of `raw_text` do not decode to UTF-8, they are kept.
  void add_decoded_string(std::string_view key, std::string_view text, std::string_view raw_text) {
    if (!json::append_string(text, add_key(key))) json::append_string(raw_text, json_);
  }

  void finish_object() { json_.append_bytes('}'); }

 private:
  Buffer& json_;
  bool is_empty_ = true;
};

}  // namespace runnel::ev_edit
