// A segment is a header and frames. Each frame has a checksum, so corruption loses only the frames
// that it overlaps.
//
//   bytes   little-endian
//   4       FF 'R' 'S' and the version, 1. No record contains FF, so a reader can resynchronize
//   4       R, the size of the records
//   4       P, the size of the positions
//   8       XXH3 of all that follows, seeded with R
//   R       records in the compact form, without cursors
//   P       pairs of 8-byte numbers: an incoming stream, and its last position in this frame
#pragma once

#include <optional>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/base/file.hpp"
#include "common/delivery/cursor.hpp"

namespace runnel::ev_spool {

inline constexpr size_t frame_header_size = 20;

struct Frame {
  uint64_t offset;  // in its segment
  uint64_t records_offset;
  uint64_t end;
  std::string_view records;
  Positions positions;
};

void append_frame(std::string_view records, const Positions& positions, Buffer& destination);

// Returns the first valid frame that starts at or after `offset` and ends at or before `limit`. Its
// `records` point into `buffer`.
std::optional<Frame> find_frame(const File& segment, uint64_t offset, uint64_t limit,
                                Buffer& buffer);

// Returns whether the bytes from `offset` to `limit` are a proper prefix of a frame, as an
// interrupted write leaves.
bool is_partial_frame(const File& segment, uint64_t offset, uint64_t limit);

// A segment starts with a header, which its writer overwrites after each sync. The header is synced
// only with the next frames, so after a power failure it is a lower bound.
//
//   4       FF 'R' 'H' and the version, 2
//   8       the synced size of the segment, including this header
//   8       XXH3 of that size
inline constexpr size_t segment_header_size = 20;

void append_segment_header(uint64_t synced_size, Buffer& destination);

// Returns nullopt if the header is missing or corrupt, or is being overwritten.
std::optional<uint64_t> read_synced_size(const File& segment);

}  // namespace runnel::ev_spool
