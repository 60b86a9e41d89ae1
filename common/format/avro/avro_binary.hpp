// Reads the primitives of Avro's binary encoding. Each function removes what it has read from
// `remaining`, and returns nullopt if that is truncated or malformed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace runnel::avro {

inline std::optional<int64_t> read_long(std::string_view& remaining) {
  uint64_t zigzag = 0;
  for (unsigned shift = 0; shift < 64 && !remaining.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(remaining.front());
    remaining.remove_prefix(1);
    if (shift == 63 && byte > 1) break;
    zigzag |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }
  return std::nullopt;
}

inline std::optional<std::string_view> read_fixed(std::string_view& remaining, uint64_t size) {
  if (size > remaining.size()) return std::nullopt;
  const std::string_view bytes = remaining.substr(0, size);
  remaining.remove_prefix(size);
  return bytes;
}

inline std::optional<std::string_view> read_bytes(std::string_view& remaining) {
  const auto size = read_long(remaining);
  return size ? read_fixed(remaining, *size) : std::nullopt;
}

// Returns the number of items in the next block of an array or a map. 0 ends the blocks.
inline std::optional<uint64_t> read_block_count(std::string_view& remaining) {
  const auto count = read_long(remaining);
  if (!count || *count >= 0) return count;
  // The size of the block follows a negative count.
  return read_long(remaining) ? std::optional(-static_cast<uint64_t>(*count)) : std::nullopt;
}

}  // namespace runnel::avro
