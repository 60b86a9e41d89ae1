#include "common/record/value.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>

namespace runnel {

char* encode_long_value(std::string_view bytes, char* out) {
  char* end = json::escape_string(bytes, out + 1);
  if (end != nullptr) {
    *out = '"';
    *end = '"';
    return end + 1;
  }
  end = std::ranges::copy(base64_prefix, out).out;
  *end++ = '"';
  end = std::ranges::copy(absl::Base64Escape({bytes.data(), bytes.size()}), end).out;
  *end++ = '"';
  *end++ = '}';
  return end;
}

std::string format_json_value(std::string_view bytes) {
  std::string text(get_value_capacity(bytes.size()), '\0');
  text.resize(encode_value(bytes, text.data()) - text.data());
  return text;
}

std::string_view unescape_to_arena(Arena& arena, std::string_view encoded) {
  char* const begin = arena.reserve_bytes(json::get_unescape_capacity(encoded.size()));
  return arena.commit_bytes(begin, json::unescape_string(encoded, begin));
}

std::optional<std::string_view> decode_base64_to_arena(Arena& arena, std::string_view text) {
  thread_local std::string bytes;  // keeps its capacity between records
  // Abseil also accepts white space and missing padding, which change the size.
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes) ||
      text.size() != (bytes.size() + 2) / 3 * 4) {
    return std::nullopt;
  }
  return arena.copy_bytes(bytes);
}

}  // namespace runnel
