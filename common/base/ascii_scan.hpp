// Measures a short ASCII prefix a word at a time. A loop over single bytes executes fewer
// instructions, but mispredicts its last branch whenever lengths vary, which costs more.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace runnel {

struct AsciiRange {
  uint8_t first;
  uint8_t last;
};

inline constexpr AsciiRange ascii_digits{'0', '9'};
inline constexpr AsciiRange ascii_lower_case{'a', 'z'};

// Returns the number of leading bytes of `text` that are in one of `ranges`. It examines the first
// 8 * `word_count` bytes, and returns 0 if `text` is shorter, so the caller continues from the
// result.
template <size_t word_count, AsciiRange... ranges>
size_t scan_ascii_prefix(std::string_view text) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t ones = 0x0101'0101'0101'0101;
  if (text.size() < 8 * word_count) return 0;
  size_t size = 0;
  for (size_t i = word_count; i-- > 0;) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + 8 * i, sizeof word);
    // Only a non-ASCII byte causes a carry, and that corrupts only the bytes after it.
    const uint64_t outside =
        ((~(word + (0x80 - ranges.first) * ones) | (word + (0x7F - ranges.last) * ones)) & ...);
    const uint64_t mismatches = (outside | word) & 0x80 * ones;
    const size_t last_and_beyond = (1 + size) & -uint64_t{mismatches == 0};  // a mask, not a branch
    size = std::countr_zero(mismatches | uint64_t{1} << 63) / 8 + last_and_beyond;
  }
  return size;
}

}  // namespace runnel
