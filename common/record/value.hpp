// Encodes the bytes of a record's value: as a JSON string if they are UTF-8, or else as
// {"base64":"..."}.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/arena.hpp"
#include "common/json/strings.hpp"

namespace runnel {

inline constexpr std::string_view base64_prefix = R"({"base64":)";

constexpr size_t get_value_capacity(size_t size) { return json::get_escape_capacity(size) + 32; }

// Copies `bytes`, at most 16, to `out`, and returns whether they are ASCII that needs no escaping.
// Four overlapping words cover every size from 4 to 16, so there is no loop exit to mispredict.
inline bool try_copy_plain_ascii(std::string_view bytes, char* out) {
  const auto is_plain = [](uint64_t word) {
    constexpr uint64_t ones = 0x0101'0101'0101'0101;
    const uint64_t borrows =
        (word - ' ' * ones) | ((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones);
    return ((word | borrows) & 0x80 * ones) == 0;
  };
  const auto copy_word = [&]<class Word>(Word word, size_t offset) -> uint64_t {
    std::memcpy(&word, bytes.data() + offset, sizeof word);
    std::memcpy(out + offset, &word, sizeof word);
    return word;
  };
  const size_t size = bytes.size();
  if (size >= 4) {
    const auto copy_word_pair = [&](size_t inset) {
      return copy_word(uint32_t(), inset) << 32 | copy_word(uint32_t(), size - 4 - inset);
    };
    return is_plain(copy_word_pair(0)) && is_plain(copy_word_pair(size / 8 * 4));
  }
  constexpr uint64_t five_spaces = 0x2020'2020'2000'0000;
  return size == 0 ||
         is_plain(five_spaces | copy_word(uint8_t(), 0) << 16 |
                  copy_word(uint8_t(), size / 2) << 8 | copy_word(uint8_t(), size - 1));
}

char* encode_long_value(std::string_view bytes, char* out);

// Writes the JSON value for `bytes` to `out`, and returns its end. `out` needs get_value_capacity()
// bytes.
inline char* encode_value(std::string_view bytes, char* out) {
  // Most header names and values are short ASCII, for which scalar code is faster than a SIMD call.
  if (bytes.size() > 16 || !try_copy_plain_ascii(bytes, out + 1))
    return encode_long_value(bytes, out);
  out[0] = '"';
  out[bytes.size() + 1] = '"';
  return out + bytes.size() + 2;
}

// Returns the JSON value for `bytes`, for reports.
std::string format_json_value(std::string_view bytes);

// `encoded` is the content of a string that json::index_quotes() accepted.
std::string_view unescape_to_arena(Arena& arena, std::string_view encoded);

// Returns nullopt unless `text` is standard base64, with padding and without line breaks.
std::optional<std::string_view> decode_base64_to_arena(Arena& arena, std::string_view text);

}  // namespace runnel
