// The checksum is XXH3. It is part of stored formats, so the algorithm can never change.
#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace runnel {

inline uint64_t compute_checksum(std::string_view bytes, uint64_t seed = 0) {
  return ::XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace runnel
