// Decodes the escape sequences of URLs, JSON and access logs. Any other text stays as it is.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/base/text.hpp"

namespace runnel {

struct DecodedEscape {
  uint8_t source_size = 0;  // 0 if the text does not start with an escape sequence
  uint8_t size = 0;
  std::array<char, 4> bytes{};

  std::string_view get_text() const { return {bytes.data(), size}; }
};

// Returns the value of the `digit_count` hex digits at `offset`, or -1.
inline int32_t parse_hex_digits(std::string_view text, size_t offset, size_t digit_count) {
  if (text.size() < offset + digit_count) return -1;
  const auto value = parse_integer<uint16_t>(text.substr(offset, digit_count), 16);
  return value ? *value : -1;
}

// `text` starts with a percent sign.
inline DecodedEscape decode_percent_escape(std::string_view text) {
  const int32_t byte = parse_hex_digits(text, 1, 2);
  return byte < 0 ? DecodedEscape() : DecodedEscape{3, 1, {static_cast<char>(byte)}};
}

// `text` starts with \u. An unpaired surrogate is not decoded.
inline DecodedEscape decode_unicode_escape(std::string_view text) {
  int32_t code_point = parse_hex_digits(text, 2, 4);
  if (code_point < 0) return {};
  DecodedEscape escape{6};
  if (code_point >= 0xD800 && code_point < 0xE000) {
    const int32_t low = text.substr(6).starts_with("\\u") ? parse_hex_digits(text, 8, 4) : -1;
    if (code_point >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return {};
    code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
    escape.source_size = 12;
  }
  escape.size = static_cast<uint8_t>(1 + int{code_point >= 0x80} + int{code_point >= 0x800} +
                                     int{code_point >= 0x10000});
  for (size_t index = escape.size - 1; index > 0; --index, code_point >>= 6)
    escape.bytes[index] = static_cast<char>(0x80 | (code_point & 0x3F));
  escape.bytes[0] =
      static_cast<char>(escape.size == 1 ? code_point : 0xF00 >> escape.size | code_point);
  return escape;
}

// `text` starts with a backslash. The sequences are those of JSON, and \xHH.
inline DecodedEscape decode_backslash_escape(std::string_view text) {
  if (text.size() < 2) return {};
  const char letter = text[1];
  if (letter == '"' || letter == '\\' || letter == '/') return {2, 1, {letter}};
  if (letter == 'u') return decode_unicode_escape(text);
  if (const int32_t byte = letter == 'x' ? parse_hex_digits(text, 2, 2) : -1; byte >= 0)
    return {4, 1, {static_cast<char>(byte)}};
  const size_t index = std::string_view("bfnrt").find(letter);
  return index == std::string_view::npos ? DecodedEscape()
                                         : DecodedEscape{2, 1, {"\b\f\n\r\t"[index]}};
}

// `decode_escape` gets the text from each `marker` on. The result is `text` or part of `scratch`.
template <class Decoder>
std::string_view decode_escapes(std::string_view text, char marker, Decoder decode_escape,
                                Buffer& scratch) {
  size_t offset = text.find(marker);
  if (offset == std::string_view::npos) return text;
  scratch.clear();
  for (; offset != std::string_view::npos; offset = text.find(marker)) {
    const DecodedEscape escape = decode_escape(text.substr(offset));
    const size_t literal_size = escape.source_size == 0 ? offset + 1 : offset;
    scratch.append_bytes(text.substr(0, literal_size));
    scratch.append_bytes(escape.get_text());
    text.remove_prefix(literal_size + escape.source_size);
  }
  scratch.append_bytes(text);
  return scratch.get_view();
}

}  // namespace runnel
