// Finds the end of a JSON string, eight bytes at a time. Most strings are too short for SIMD.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace runnel {

// Returns the size, including quotes, of the JSON string at the start of `text`. Returns
// text.size() if the string is unterminated.
inline size_t measure_json_string(std::string_view text) {
  constexpr uint64_t ones = 0x0101'0101'0101'0101;
  size_t offset = 1;
  while (offset + sizeof ones <= text.size()) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + offset, sizeof word);
    const uint64_t matches =
        (((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones)) & ~word & 0x80 * ones;
    if (matches == 0) {
      offset += sizeof word;
      continue;
    }
    offset += std::countr_zero(matches) / 8;
    if (text[offset] == '"') return offset + 1;
    offset += 2;
  }
  while (offset < text.size() && text[offset] != '"') offset += text[offset] == '\\' ? 2 : 1;
  return std::min(offset + 1, text.size());
}

}  // namespace runnel
