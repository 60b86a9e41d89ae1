// The contents of a spool's file `state`, which all its processes share. It does no I/O.
//
// Each run of a writer has a new random stream, and only that run appends to the stream's segments.
// A record's position consists of its segment number and its end offset. So a position never names
// two records, even in copies of the directory: they can share only what was written before.
//
//   runnel-spool 2
//   checksum XXH3                 of the lines that follow, up to "end"
//   spool SOURCE_ID MACHINE PATH INODE LAST_SEGMENT_NUMBER
//   stream STREAM                 oldest first
//   writer STREAM INTERRUPTED_AT
//   segment STREAM NUMBER VERSION STATUS SIZE RECORD_COUNT ACKED_OFFSET
//   incoming STREAM POSITION LAST_SEEN
//   upstream SOURCE_ID LAST_SEEN
//   end
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/delivery/cursor.hpp"

namespace runnel::ev_spool {

struct SegmentId {
  static constexpr unsigned offset_bits = 28;

  uint64_t number = 0;  // rises within a stream, and approximates the order of creation among them
  StreamId stream = 0;

  uint64_t make_position(uint64_t offset) const { return number << offset_bits | offset; }
  auto operator<=>(const SegmentId&) const = default;
};

enum class SegmentStatus {
  open,       // its writer may append, so `size` is a lower bound
  abandoned,  // its writer died and its header is unreadable, so `size` is a lower bound
  closed,
  delivered,  // its file may still exist
};

struct SegmentEntry {
  uint64_t version = 2;  // version 1 has no header, no stream in its name, and no `record_count`
  SegmentStatus status = SegmentStatus::open;
  // These bytes were synced, and SpoolState::incoming_streams includes their positions.
  uint64_t size = 0;
  uint64_t record_count = 0;  // within `size`
  uint64_t acked_offset = 0;

  bool operator==(const SegmentEntry&) const = default;
};

struct IncomingEntry {
  uint64_t position = 0;
  int64_t last_seen_seconds = 0;

  bool operator==(const IncomingEntry&) const = default;
};

// Where a spool is. A copy needs a source id of its own, or a sink would take the backlog report of
// one copy for that of both.
struct SpoolLocation {
  uint64_t machine_hash = 0;
  uint64_t path_hash = 0;
  uint64_t inode = 0;

  // A renamed directory keeps its inode, and one that is restored in place keeps its path.
  bool is_same_spool(const SpoolLocation& other) const {
    return machine_hash == other.machine_hash &&
           (path_hash == other.path_hash || inode == other.inode);
  }
  bool operator==(const SpoolLocation&) const = default;
};

struct SpoolState {
  // The newest finished streams are not retired, so that sinks skip the replay of a recent copy.
  static constexpr size_t retained_stream_count = 8;
  // Equals the default of hdfs-bucket --forget-after.
  static constexpr int64_t interruption_lifetime_seconds = int64_t{7} * 86'400;

  uint64_t source_id = 0;
  SpoolLocation location;
  uint64_t last_segment_number = 0;
  std::vector<StreamId> streams;  // those that are not retired, oldest first
  // The writers that have not finished their input. The value is 0 while the writer runs, and
  // afterwards the epoch second at which it was found interrupted.
  std::map<StreamId, int64_t> writers;
  std::map<SegmentId, SegmentEntry> segments;
  std::map<StreamId, IncomingEntry> incoming_streams;
  std::map<uint64_t, int64_t> upstream_sources;  // the epoch second of last use, by source id

  void add_stream(StreamId stream);
  // Returns the entry of `id`, which it adds if necessary.
  SegmentEntry& add_segment(SegmentId id);
  void merge_incoming_positions(const Positions& positions, int64_t now_seconds);
  uint64_t get_incoming_position(StreamId stream) const;
  void evict_expired_entries(int64_t now_seconds);
  // Returns the streams with no writer and no undelivered segment, except the newest of them.
  std::vector<StreamId> list_retirable_streams() const;

  bool operator==(const SpoolState&) const = default;
};

// The size of a prefix of the file that changes whenever the file does.
inline constexpr size_t state_prefix_size = 41;

// Throws FatalError if `contents` is corrupt. Version 1 lists no segments: `acked_position_v1` then
// receives the acknowledged position of its only stream.
SpoolState parse_spool_state(std::string_view contents, std::string_view file_name,
                             std::optional<uint64_t>& acked_position_v1);
std::string serialize_spool_state(const SpoolState& state);

}  // namespace runnel::ev_spool
