// Identifies a file by its content: checksums of its first bytes, and of the bytes before the end
// of the last event. An inode alone cannot show that a file was truncated and has grown again, or
// that another file is its copy.
//
// Anchors are further checksums, at exponentially growing distances before the tail. If the end of
// a file has changed, they show how much of it has not.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

struct RangeChecksum {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;

  // The range is shorter than [begin, end) if `file` ends before `end`.
  static RangeChecksum compute_from_file(const ByteReader& file, uint64_t begin, uint64_t end);

  uint64_t get_end() const { return offset + size; }
  bool matches_file(const ByteReader& file) const {
    return size == 0 || compute_from_file(file, offset, get_end()) == *this;
  }
  bool operator==(const RangeChecksum&) const = default;
};

struct Fingerprint {
  static constexpr uint64_t sample_size = 4096;  // the maximum size of each range
  // The tail and the two anchors that move most often lie this close to the tail's end.
  static constexpr uint64_t recent_size = sample_size + 2048;
  using Anchors = std::array<RangeChecksum, 6>;  // by offset; an unused one has the size 0

  RangeChecksum head;  // starts after any leading NULs
  RangeChecksum tail;
  Anchors anchors{};

  uint64_t get_end() const { return std::max(head.get_end(), tail.get_end()); }
  bool matches_file(const ByteReader& file) const {
    return head.matches_file(file) && tail.matches_file(file);
  }
  // Returns whether the anchors that end within the first `size` bytes match.
  bool matches_anchors(const ByteReader& file, uint64_t size) const;
  // Returns the end of the last anchor up to which the head and all anchors match, or 0.
  uint64_t find_matching_end(const ByteReader& file) const;

  // Each anchor costs a read, so they move only now and then while a backlog is read.
  enum class AnchorUpdate { disabled, periodic, always };
  // Moves the tail forward to `end`. Returns false if `file` is shorter.
  bool advance_tail(const ByteReader& file, uint64_t end, AnchorUpdate anchor_update);
  // Moves the tail back to the anchor that ends at `end`.
  void truncate_to_anchor(uint64_t end);

  bool operator==(const Fingerprint&) const = default;
};

// Returns the head of a file of `size` bytes. It omits trailing NULs, as which NFS may return bytes
// that another machine is still writing.
RangeChecksum compute_head(const ByteReader& file, uint64_t begin, uint64_t size);

// Returns the first Fingerprint::sample_size bytes of `file`, or all of a shorter file. It reads
// no more than `file_size` bytes.
std::string read_prefix(const ByteReader& file, uint64_t file_size = UINT64_MAX);

// Returns the offset of the first byte that is not NUL, or `size` if there is none before it. A
// file starts with a hole if it was truncated while a writer without O_APPEND had it open.
uint64_t find_content_start(const ByteSource& file, uint64_t size);

}  // namespace runnel::dir_tail
