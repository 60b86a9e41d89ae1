// The lookup tables of strings.cpp and simd_block.hpp, computed at compile time. They are in a
// separate header because those files are compiled once for each instruction set.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace runnel::json {

struct Escape {
  std::array<char, 7> text;
  uint8_t size;
};

// The compact escape sequence of each ASCII byte. Its size is 0 if the byte needs none.
inline constexpr auto escape_table = [] {
  constexpr std::string_view hex = "0123456789abcdef";
  constexpr std::string_view bytes = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  std::array<Escape, 128> table{};
  for (size_t c = 0; c < 0x20; ++c) table[c] = {{'\\', 'u', '0', '0', hex[c / 16], hex[c % 16]}, 6};
  for (size_t i = 0; i < bytes.size(); ++i) table[bytes[i]] = {{'\\', letters[i]}, 2};
  return table;
}();

// Maps the second character of a two-character escape sequence to the byte that it encodes, and any
// other character to 0.
inline constexpr auto short_unescape_table = [] {
  std::array<char, 256> table{};
  for (size_t c = 0; c < escape_table.size(); ++c) {
    if (escape_table[c].size == 2) table[escape_table[c].text[1]] = static_cast<char>(c);
  }
  return table;
}();

// Byte shuffles that produce up to 16 bytes from 8: an index from 0 to 7 selects an input byte, and
// 8 selects a backslash. Both arrays are indexed by a mask with one bit for each input byte.
struct ShuffleTable {
  alignas(16) std::array<std::array<uint8_t, 16>, 256> indices;
  std::array<uint8_t, 256> sizes;
};

constexpr ShuffleTable make_shuffle_table(bool is_insertion) {
  ShuffleTable table{};
  for (size_t mask = 0; mask < 256; ++mask) {
    uint8_t& size = table.sizes[mask];
    for (uint8_t i = 0; i < 8; ++i) {
      const bool is_selected = (mask >> i & 1) != 0;
      if (is_selected && is_insertion) table.indices[mask][size++] = 8;
      if (!is_selected || is_insertion) table.indices[mask][size++] = i;
    }
  }
  return table;
}

inline constexpr ShuffleTable insertion_table = make_shuffle_table(true);
inline constexpr ShuffleTable removal_table = make_shuffle_table(false);

}  // namespace runnel::json
