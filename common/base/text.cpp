#include "common/base/text.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <bit>

#include "common/base/library_version.hpp"

namespace runnel {
namespace {

const LibraryVersion fmt_library("fmt", []() -> std::string {
  return fmt::format("{}.{}.{}", FMT_VERSION / 10000, FMT_VERSION / 100 % 100, FMT_VERSION % 100);
});

const LibraryVersion simdjson_library("simdjson", []() -> std::string {
  return fmt::format("{}.{}.{} ({})", +simdjson::SIMDJSON_VERSION_MAJOR,
                     +simdjson::SIMDJSON_VERSION_MINOR, +simdjson::SIMDJSON_VERSION_REVISION,
                     simdjson::get_active_implementation()->name());
});

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (is_letter(c)) c |= 0x20;
  }
  return lower;
}

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> split_comma_list(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : split_text(text, ',')) {
    if (!trim_whitespace(item).empty()) items.emplace_back(trim_whitespace(item));
  }
  return items;
}

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

namespace {

// `character` must be one valid UTF-8 character.
uint32_t decode_code_point(std::string_view character) {
  uint32_t code_point =
      character.front() & (character.size() == 1 ? 0x7F : 0x7F >> character.size());
  for (const char byte : character.substr(1)) code_point = code_point << 6 | (byte & 0x3F);
  return code_point;
}

// Besides C0 and C1, these are the line and paragraph separators, and the characters that change
// the direction of text.
bool is_control(uint32_t code_point) {
  return code_point < ' ' || (code_point >= 0x7F && code_point <= 0x9F) || code_point == 0x061C ||
         code_point == 0x200E || code_point == 0x200F ||
         (code_point >= 0x2028 && code_point <= 0x202E) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

}  // namespace

size_t get_character_size(std::string_view bytes) {
  if (is_ascii(bytes.front())) return 1;
  const size_t size = std::countl_one(static_cast<unsigned char>(bytes.front()));
  return size <= bytes.size() && is_utf8(bytes.substr(0, size)) ? size : 0;
}

size_t get_printable_size(std::string_view bytes) {
  const size_t size = get_character_size(bytes);
  return size > 0 && is_control(decode_code_point(bytes.substr(0, size))) ? 0 : size;
}

std::string escape_unprintable(std::string_view bytes, std::string_view allowed) {
  std::string text;
  while (!bytes.empty()) {
    size_t size =
        allowed.find(bytes.front()) == std::string_view::npos ? get_printable_size(bytes) : 1;
    if (size > 0) {
      text += bytes.substr(0, size);
    } else {
      size = get_character_size(bytes);
      text += size > 0 ? fmt::format("\\u{:04x}", decode_code_point(bytes.substr(0, size)))
                       : fmt::format("\\x{:02x}", bytes.front() & 0xFF);
    }
    bytes.remove_prefix(std::max<size_t>(size, 1));
  }
  return text;
}

std::string format_count(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace runnel
