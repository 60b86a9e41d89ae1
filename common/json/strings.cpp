// Highway compiles this file once for each instruction set, by including it again.
#include "common/json/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/library_version.hpp"
#include "common/base/text.hpp"
#include "common/json/tables.hpp"

// Blocks have a fixed size, so SVE's scalable vectors would be no faster than NEON. The first
// AVX-512 CPUs (HWY_AVX3) lower their clock rate to use it, which slows the whole stage by more
// than it speeds up this code.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_SSE4 | HWY_AVX3)
#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/json/strings.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/json/simd_block.hpp"

HWY_BEFORE_NAMESPACE();
namespace runnel::json::HWY_NAMESPACE {
namespace {

// Returns the bits of `backslashes` that start an escape sequence: the first, third, ... of each
// run. Adding a run's lowest bit carries through the run and clears it, which separates the runs
// that start on even bits from those that start on odd bits.
HWY_INLINE uint64_t find_escape_starts(uint64_t backslashes) {
  constexpr uint64_t even = 0x5555'5555'5555'5555;
  const uint64_t even_run_starts = backslashes & ~(backslashes << 1) & even;
  const uint64_t odd_runs = (backslashes + even_run_starts) & backslashes;
  return (backslashes & ~odd_runs & even) | (odd_runs & ~even);
}

// Returns the byte that the escape sequence at the start of `text` encodes, or -1 if that sequence
// is not in the compact encoding.
HWY_INLINE int decode_escape(std::string_view text) {
  if (text.size() < 2) return -1;
  if (const char byte = short_unescape_table[static_cast<uint8_t>(text[1])]; byte != 0) return byte;
  if (text.size() < 6) return -1;
  const int byte = ((text[4] & 1) * 16 + (text[5] & 15) + (text[5] > '9' ? 9 : 0)) & 0x1F;
  return std::memcmp(text.data(), escape_table[byte].text.data(), 6) == 0 ? byte : -1;
}

// The state that index_quotes() carries from one block to the next.
class QuoteIndexer {
 public:
  HWY_INLINE QuoteIndexer(std::string_view text, QuoteIndex& index) : text_(text), index_(index) {
    index_.has_control_escape = false;
  }

  // Indexes the block at `offset`. Returns false if the line ends in this block or is rejected.
  HWY_INLINE bool add_block(const ByteMasks& masks, size_t offset) {
    if ((masks.backslash | masks.control_or_non_ascii | first_is_escaped_) == 0)
      return add_quotes(masks.quote, offset);
    // In most blocks of a JSON body, each backslash escapes a quote, and each quote is escaped.
    const uint64_t mismatches = (masks.backslash << 1 | first_is_escaped_) ^ masks.quote;
    if ((mismatches | masks.control_or_non_ascii) == 0 && escape_count_ > 0) {
      first_is_escaped_ = masks.backslash >> 63;
      escape_count_ += std::popcount(masks.backslash);
      return true;
    }
    const uint64_t control = masks.get_control_mask();
    const uint64_t in_line = ~control & (control - 1);
    non_ascii_ |= masks.non_ascii & in_line;
    uint64_t quotes = masks.quote & in_line;
    if (const uint64_t backslashes = masks.backslash & in_line;
        (backslashes | first_is_escaped_) != 0) {
      const uint64_t starts = find_escape_starts(backslashes & ~first_is_escaped_);
      const uint64_t escaped = starts << 1 | first_is_escaped_;
      first_is_escaped_ = starts >> 63;
      quotes &= ~escaped;
      escape_count_ += std::popcount(starts);
      if (starts != 0)
        first_backslash_ = std::min(first_backslash_, offset + std::countr_zero(starts));
      for (uint64_t other_escapes = escaped & ~(masks.quote | backslashes); other_escapes != 0;
           other_escapes &= other_escapes - 1) {
        index_.has_control_escape = true;
        if (decode_escape(text_.substr(offset + std::countr_zero(other_escapes) - 1)) < 0)
          return reject_line();
      }
    }
    if (!add_quotes(quotes, offset)) return false;
    if (control == 0) return true;
    const size_t end = offset + std::countr_zero(control);
    if (text_[end] != '\n') return reject_line();
    text_ = {text_.data(), end};
    return false;
  }

  HWY_INLINE bool finish_index() {
    index_.line_size = text_.size();
    index_.count = count_;
    index_.escape_count = escape_count_;
    index_.first_backslash = first_backslash_;
    return !is_rejected_ && first_is_escaped_ == 0 && (non_ascii_ == 0 || is_utf8(text_));
  }

 private:
  HWY_INLINE bool reject_line() {
    is_rejected_ = true;
    return false;
  }

  HWY_INLINE bool add_quotes(uint64_t quotes, size_t offset) {
    if (quotes == 0) return true;  // true for most blocks of a body
    if (count_ + block_size > index_.offsets.size()) return reject_line();
    write_bit_offsets(quotes, static_cast<uint32_t>(offset), &index_.offsets[count_]);
    count_ += std::popcount(quotes);
    return true;
  }

  std::string_view text_;
  QuoteIndex& index_;
  size_t count_ = 0;
  size_t escape_count_ = 0;
  size_t first_backslash_ = std::string_view::npos;
  uint64_t first_is_escaped_ = 0;
  uint64_t non_ascii_ = 0;
  bool is_rejected_ = false;
};

}  // namespace

char* escape_string(std::string_view bytes, char* out) {
  bool is_utf8_checked = false;
  size_t verbatim_begin = 0;
  PaddedBlock scratch;
  for (size_t offset = 0; offset < bytes.size(); offset += block_size) {
    const ByteMasks masks = classify_block_at(bytes, offset);
    if (masks.non_ascii != 0 && !is_utf8_checked) {
      if (!is_utf8(bytes.substr(offset))) return nullptr;
      is_utf8_checked = true;
    }
    const size_t size = std::min(block_size, bytes.size() - offset);
    const uint64_t escape_mask = masks.quote | masks.backslash;
    // Copies the 64 bytes that end with this block. For a partial last block these overlap the
    // previous block, so that one must have been copied unchanged too.
    if ((escape_mask | masks.get_control_mask()) == 0 &&
        offset + size >= verbatim_begin + block_size) {
      out += size;
      std::memcpy(out - block_size, bytes.data() + offset + size - block_size, block_size);
      continue;
    }
    verbatim_begin = offset + size;
    const char* block = get_readable_block(bytes, offset, scratch);
    if (masks.get_control_mask() == 0) {
      insert_backslashes(block, escape_mask, out);
      out += size + std::popcount(escape_mask);
      continue;
    }
    const BlockCopier copier(block);
    size_t copied_size = 0;
    for (uint64_t remaining_mask = escape_mask | masks.get_control_mask(); remaining_mask != 0;
         remaining_mask &= remaining_mask - 1) {
      const size_t block_offset = std::countr_zero(remaining_mask);
      out = copier.copy_range(copied_size, block_offset, out);
      const Escape& encoded = escape_table[block[block_offset]];
      std::memcpy(out, &encoded, sizeof encoded);
      out += encoded.size;
      copied_size = block_offset + 1;
    }
    out = copier.copy_range(copied_size, size, out);
  }
  return out;
}

char* unescape_string(std::string_view encoded, char* out) {
  PaddedBlock scratch;
  for (size_t offset = 0; offset < encoded.size();) {  // `offset` never splits an escape
    const ByteMasks masks = classify_block_at(encoded, offset);
    size_t size = std::min(block_size, encoded.size() - offset);
    const char* block = get_readable_block(encoded, offset, scratch);
    uint64_t starts = find_escape_starts(masks.backslash);
    if (starts >> 63 != 0) {  // an escape that starts in the last byte goes to the next block
      starts &= ~uint64_t{0} >> 1;
      --size;
    }
    if ((starts << 1 & ~(masks.quote | masks.backslash)) == 0) {
      remove_bytes(block, starts, out);
      out += size - std::popcount(starts);
      offset += size;
      continue;
    }
    const BlockCopier copier(block);
    size_t copied_size = 0;
    for (; starts != 0; starts &= starts - 1) {
      const size_t block_offset = std::countr_zero(starts);
      out = copier.copy_range(copied_size, block_offset, out);
      const int byte = decode_escape(encoded.substr(offset + block_offset));
      *out++ = static_cast<char>(byte);
      copied_size = block_offset + escape_table[byte].size;
    }
    if (copied_size < size) out = copier.copy_range(copied_size, size, out);
    offset += std::max(copied_size, size);
  }
  return out;
}

// A partial last block is handled after the loop, so that the loop makes no function call and keeps
// its state in registers.
bool index_quotes(std::string_view text, QuoteIndex& index) {
  QuoteIndexer indexer(text, index);
  size_t offset = 0;
  for (; offset + block_size <= text.size(); offset += block_size) {
    if (!indexer.add_block(classify_block(text.data() + offset), offset))
      return indexer.finish_index();
  }
  if (offset < text.size()) indexer.add_block(classify_block_at(text, offset), offset);
  return indexer.finish_index();
}

bool may_contain_key(std::string_view text, std::string_view key) {
  const hn::CappedTag<uint8_t, block_size> tag;
  const auto quotes = hn::Set(tag, '"');
  const auto initials = hn::Set(tag, static_cast<uint8_t>(key.front()));
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (const uint8_t* const end = bytes + text.size(); bytes < end; bytes += hn::Lanes(tag)) {
    const auto first = hn::LoadU(tag, bytes);
    const auto second = hn::LoadU(tag, bytes + 1);
    const auto last = hn::LoadU(tag, bytes + key.size() + 1);
    const auto is_similar =
        hn::And(hn::And(hn::Eq(first, quotes), hn::Eq(second, initials)), hn::Eq(last, quotes));
    const auto is_escape =
        hn::And(hn::Eq(first, hn::Set(tag, '\\')), hn::Eq(second, hn::Set(tag, 'u')));
    if (!hn::AllFalse(tag, hn::Or(is_similar, is_escape))) return true;
  }
  return false;
}

constexpr Kernels kernels{escape_string, unescape_string, index_quotes, may_contain_key,
                          HWY_TARGET};

}  // namespace runnel::json::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::json {

// Highway's own dispatch is in its shared library, and loading version 1.0.3 of that takes 5 ms.
// The kernels must use no AES or carry-less multiplication, whose variants are not all checked.
std::vector<Kernels> list_supported_kernels() {
  std::vector<Kernels> supported;
#if HWY_ARCH_X86
  __builtin_cpu_init();
  [[maybe_unused]] const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
#if HWY_TARGETS & HWY_AVX3_DL
  if (has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
      __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("avx512vnni") &&
      __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("gfni")) {
    supported.push_back(N_AVX3_DL::kernels);
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (has_avx2) supported.push_back(N_AVX2::kernels);
#endif
#if HWY_TARGETS & HWY_SSSE3
  if (__builtin_cpu_supports("ssse3")) supported.push_back(N_SSSE3::kernels);
#endif
#endif
  supported.push_back(HWY_STATIC_DISPATCH(kernels));
  return supported;
}

// The first value serves the static initializers that run before select_fastest_kernels().
constinit Kernels active_kernels = HWY_STATIC_DISPATCH(kernels);

[[gnu::constructor]] void select_fastest_kernels() {
  active_kernels = list_supported_kernels().front();
}

const LibraryVersion highway_library("Highway", [] {
  return fmt::format("{}.{}.{} ({})", HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                     hwy::TargetName(active_kernels.target));
});

}  // namespace runnel::json
#endif
