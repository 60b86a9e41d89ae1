// The SIMD primitives on one 64-byte block: classify its bytes, insert or remove bytes, and convert
// a bitmask to offsets.
//
// Only strings.cpp includes this file. It has no include guard, because Highway includes it once
// for each instruction set.
#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "common/json/tables.hpp"

HWY_BEFORE_NAMESPACE();
namespace runnel::json::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t block_size = 64;
using PaddedBlock = std::array<char, 2 * block_size>;

// Each mask has one bit for each byte of a block. Bit 0 is the first byte.
struct ByteMasks {
  uint64_t quote = 0;
  uint64_t backslash = 0;
  uint64_t control_or_non_ascii = 0;  // below 0x20 or above 0x7F
  uint64_t non_ascii = 0;

  uint64_t get_control_mask() const { return control_or_non_ascii & ~non_ascii; }
};

#if HWY_TARGET == HWY_SCALAR  // one lane, so there are no mask stores and no shuffles

HWY_INLINE ByteMasks classify_block(const char* block) {
  ByteMasks masks;
  for (size_t i = 0; i < block_size; ++i) {
    const auto byte = static_cast<uint8_t>(block[i]);
    masks.quote |= uint64_t{byte == '"'} << i;
    masks.backslash |= uint64_t{byte == '\\'} << i;
    masks.control_or_non_ascii |= uint64_t{byte < 0x20 || byte > 0x7F} << i;
    masks.non_ascii |= uint64_t{byte > 0x7F} << i;
  }
  return masks;
}

HWY_INLINE void shuffle_bytes(const char* eight_bytes, const uint8_t* indices, char* out) {
  for (size_t i = 0; i < 16; ++i) out[i] = indices[i] < 8 ? eight_bytes[indices[i]] : '\\';
}

#else

HWY_INLINE const uint8_t* cast_to_bytes(const void* data) {
  return static_cast<const uint8_t*>(data);
}

template <class Tag, class Mask>
HWY_INLINE uint64_t to_bitmask(Tag tag, Mask mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

HWY_INLINE ByteMasks classify_block(const char* block) {
  const hn::CappedTag<int8_t, block_size> tag;
  ByteMasks masks;
  for (size_t i = 0; i < block_size; i += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const int8_t*>(block + i));
    masks.quote |= to_bitmask(tag, hn::Eq(bytes, hn::Set(tag, '"'))) << i;
    masks.backslash |= to_bitmask(tag, hn::Eq(bytes, hn::Set(tag, '\\'))) << i;
    masks.control_or_non_ascii |= to_bitmask(tag, hn::Lt(bytes, hn::Set(tag, 0x20))) << i;
    masks.non_ascii |= to_bitmask(tag, hn::Lt(bytes, hn::Zero(tag))) << i;
  }
  return masks;
}

[[maybe_unused]] HWY_INLINE void shuffle_bytes(const char* eight_bytes, const uint8_t* indices,
                                               char* out) {
  const hn::FixedTag<uint8_t, 16> tag;
  const hn::Half<decltype(tag)> half;
  const auto bytes = hn::LoadU(half, cast_to_bytes(eight_bytes));
  const auto source = hn::Combine(tag, hn::Set(half, '\\'), bytes);
  hn::StoreU(hn::TableLookupBytes(source, hn::Load(tag, indices)), tag,
             reinterpret_cast<uint8_t*>(out));
}

#endif

// Returns the masks of the block at `offset`. Bits past the end of `text` are zero, and no byte
// past the end is read.
HWY_INLINE ByteMasks classify_block_at(std::string_view text, size_t offset) {
  const size_t remaining = text.size() - offset;
  if (remaining >= block_size) return classify_block(text.data() + offset);
  PaddedBlock scratch;
  const char* last_block = scratch.data();
  if (text.size() >= block_size) {
    last_block = text.end() - block_size;
  } else {
    scratch.fill(' ');
    std::memcpy(scratch.data() + block_size - text.size(), text.data(), text.size());
  }
  const ByteMasks last = classify_block(last_block);
  const size_t overlap = block_size - remaining;
  return {last.quote >> overlap, last.backslash >> overlap, last.control_or_non_ascii >> overlap,
          last.non_ascii >> overlap};
}

// Returns a pointer to `block_size` readable bytes that start with the bytes of `text` at `offset`.
// If fewer remain in `text`, they are copied to `scratch`.
HWY_INLINE const char* get_readable_block(std::string_view text, size_t offset,
                                          PaddedBlock& scratch) {
  const size_t remaining = text.size() - offset;
  if (remaining >= block_size) return text.data() + offset;
  if (text.size() >= block_size) {
    std::memcpy(scratch.data(), text.end() - block_size, block_size);
    return scratch.data() + block_size - remaining;
  }
  std::memcpy(scratch.data(), text.data() + offset, remaining);
  return scratch.data();
}

// Copies byte ranges out of one block. Each copy writes `block_size` bytes whatever the size of the
// range, because a variable-size memcpy costs a function call and an unpredictable branch.
class BlockCopier {
 public:
  HWY_INLINE explicit BlockCopier(const char* block) {
    std::memcpy(padded_.data(), block, block_size);
  }

  HWY_INLINE char* copy_range(size_t begin, size_t end, char* out) const {
    std::memcpy(out, padded_.data() + begin, block_size);
    return out + (end - begin);
  }

 private:
  PaddedBlock padded_;
};

// insert_backslashes() copies `block` to `out` with a backslash before each byte in `escape_mask`.
// remove_bytes() copies it without the bytes in `remove_mask`. write_bit_offsets() writes `base`
// plus the index of each set bit in `bits`. All three may write up to a block of unspecified
// elements past their result; the caller computes the result's size from the mask.
#if HWY_TARGET == HWY_AVX3_DL  // one instruction compresses any subset of 64 bytes

// Prefixes each byte with a backslash or a zero, and then compresses the zeros away. The caller
// passes no text with control bytes, so no byte of the text is zero.
HWY_INLINE void insert_backslashes(const char* block, uint64_t escape_mask, char* out) {
  const hn::FixedTag<uint8_t, block_size> bytes;
  const hn::Repartition<uint16_t, decltype(bytes)> pairs;
  for (size_t i = 0; i < block_size; i += block_size / 2) {
    const auto bits = static_cast<uint32_t>(escape_mask >> i);
    const auto half = hn::LoadU(hn::Half<decltype(bytes)>(), cast_to_bytes(block + i));
    const auto prefixes =
        hn::IfThenElseZero(hn::LoadMaskBits(pairs, cast_to_bytes(&bits)), hn::Set(pairs, '\\'));
    const auto interleaved =
        hn::BitCast(bytes, hn::Or(prefixes, hn::ShiftLeft<8>(hn::PromoteTo(pairs, half))));
    hn::StoreU(hn::Compress(interleaved, hn::Ne(interleaved, hn::Zero(bytes))), bytes,
               reinterpret_cast<uint8_t*>(out));
    out += block_size / 2 + std::popcount(bits);
  }
}

HWY_INLINE void remove_bytes(const char* block, uint64_t remove_mask, char* out) {
  const hn::FixedTag<uint8_t, block_size> bytes;
  const uint64_t keep_mask = ~remove_mask;
  hn::StoreU(hn::CompressBits(hn::LoadU(bytes, cast_to_bytes(block)), cast_to_bytes(&keep_mask)),
             bytes, reinterpret_cast<uint8_t*>(out));
}

HWY_INLINE void write_bit_offsets(uint64_t bits, uint32_t base, uint32_t* out) {
  const hn::FixedTag<uint8_t, block_size> bytes;
  const hn::FixedTag<uint32_t, 16> words;
  const auto bit_offsets = hn::CompressBits(hn::Iota(bytes, 0), cast_to_bytes(&bits));
  const auto store_offsets = [&](auto sixteen_offsets, size_t offset) HWY_ATTR {
    hn::StoreU(hn::Add(hn::PromoteTo(words, sixteen_offsets), hn::Set(words, base)), words,
               out + offset);
  };
  const hn::FixedTag<uint8_t, 16> quarter;
  store_offsets(hn::LowerHalf(hn::LowerHalf(bit_offsets)), 0);
  if (std::popcount(bits) <= 16) return;
  store_offsets(hn::UpperHalf(quarter, hn::LowerHalf(bit_offsets)), 16);
  if (std::popcount(bits) <= 32) return;
  const auto upper = hn::UpperHalf(hn::Half<decltype(bytes)>(), bit_offsets);
  store_offsets(hn::LowerHalf(upper), 32);
  store_offsets(hn::UpperHalf(quarter, upper), 48);
}

#else

// A block of body text typically has a few quotes, and a block of headers about a dozen. Each case
// has a loop with a fixed iteration count, because the CPU would mispredict the exit of a loop that
// depends on the number of bits.
HWY_INLINE void write_bit_offsets(uint64_t bits, uint32_t base, uint32_t* out) {
  constexpr int sparse_bit_count = 4;
  if (std::popcount(bits) <= sparse_bit_count) {
    for (int i = 0; i < sparse_bit_count; ++i, bits &= bits - 1)
      out[i] = base + std::countr_zero(bits | uint64_t{1} << 63);
    return;
  }
  const hn::CappedTag<uint32_t, 8> words;
  const hn::Rebind<uint8_t, decltype(words)> bytes;
  auto bases = hn::Set(words, base);
  for (size_t i = 0; i < block_size; i += 8) {
    const size_t inverted_mask = ~bits >> i & 0xFF;
    for (size_t lane = 0; lane < 8; lane += hn::Lanes(words)) {
      const auto bit_offsets =
          hn::PromoteTo(words, hn::LoadU(bytes, &removal_table.indices[inverted_mask][lane]));
      hn::StoreU(hn::Add(bit_offsets, bases), words, out + lane);
    }
    out += removal_table.sizes[inverted_mask];
    bases = hn::Add(bases, hn::Set(words, 8));
  }
}

HWY_INLINE void shuffle_block(const char* block, uint64_t mask, const ShuffleTable& table,
                              char* out) {
  if (mask == 0) {
    std::memcpy(out, block, block_size);
    return;
  }
  for (size_t i = 0; i < block_size; i += 8) {
    const size_t eight_bits = mask >> i & 0xFF;
    shuffle_bytes(block + i, table.indices[eight_bits].data(), out);
    out += table.sizes[eight_bits];
  }
}

HWY_INLINE void insert_backslashes(const char* block, uint64_t escape_mask, char* out) {
  shuffle_block(block, escape_mask, insertion_table, out);
}

HWY_INLINE void remove_bytes(const char* block, uint64_t remove_mask, char* out) {
  shuffle_block(block, remove_mask, removal_table, out);
}

#endif

}  // namespace runnel::json::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
