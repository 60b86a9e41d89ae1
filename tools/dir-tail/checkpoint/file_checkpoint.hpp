// What is stored about one file. A record's position is its end offset.
//
// A position never names two records, even if the checkpoint is cloned or restored, or the file is
// truncated and grows again. Each run emits a file's new bytes in a new stream, and first stores
// their range and checksum. A later run uses that stream only for a range whose checksum still
// matches. So a missing range causes duplicates, and never a skipped record.
//
// A *cut* is a record boundary that the file's bytes do not determine, because a timeout or the end
// of --once does. It is stored with its range, so that a replay produces the same record.
//
// The bytes of a corrupt archive that no checksum has verified are *untrusted*. Neither the tail of
// the fingerprint nor a range covers them, so an intact replacement matches the checkpoint, and a
// sink does not skip its lines. `acked_position` is then after get_trusted_end().
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/units.hpp"
#include "common/delivery/cursor.hpp"
#include "tools/dir-tail/checkpoint/fingerprint.hpp"

namespace runnel::dir_tail {

// The bytes [begin, end) of a file, which may have been emitted in `stream`.
struct EmittedRange {
  // A range that has reached this size is not extended, which bounds the read that verifies it.
  static constexpr uint64_t max_size = 4 * mebibyte;
  // As `end`: version 1 of the positions file did not store how far its stream was emitted.
  static constexpr uint64_t unknown_end = UINT64_MAX;

  StreamId stream = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t checksum = 0;  // CRC-64/XZ, which unlike XXH3 can be extended from its value alone

  // The range is shorter than [begin, end) if `file` ends before `end`.
  static EmittedRange compute_from_file(StreamId stream, const ByteSource& file, uint64_t begin,
                                        uint64_t end);

  void append_bytes(std::string_view bytes);
  bool matches_file(const ByteSource& file) const {
    return compute_from_file(stream, file, begin, end) == *this;
  }
  bool operator==(const EmittedRange&) const = default;
};

// The numbers are stored.
enum class FileState {
  followed = 0,
  missing = 1,  // not found, but its directory is unreadable or may be unmounted
  closed = 2,   // it matches no glob, but may return
  deleted = 3,  // its content is gone, and its last records await their acks
};

struct FileCheckpoint {
  FileState state = FileState::followed;
  int64_t closed_epoch_seconds = 0;  // when `state` ceased to be `followed`
  uint64_t device = 0;               // may change at a reboot, so it does not identify the file
  uint64_t inode = 0;
  uint64_t birth_time = 0;  // see ByteSource::get_birth_time()
  uint64_t acked_position = 0;
  // The size and time when the file last matched `fingerprint`. Version 1 stored no time.
  uint64_t known_size = 0;
  ModificationTime modification_time;
  // The size of a copy that lacks the last lines that were read from its original; otherwise 0.
  uint64_t final_size = 0;
  // The size on disk of an archive that is complete, and whose `known_size` is measured; else 0.
  uint64_t compressed_size = 0;
  Fingerprint fingerprint;
  std::string path;
  // The path, without a link, at which the log was written. Empty if that is `path`.
  std::string log_path;
  // Those that end after `acked_position`, ordered by `begin`. Of two that overlap, the later
  // applies.
  std::vector<EmittedRange> ranges;
  std::set<uint64_t> cuts;

  const std::string& get_log_path() const { return log_path.empty() ? path : log_path; }
  // Changes `path`, but not get_log_path().
  void set_path(const std::string& new_path) {
    log_path = get_log_path() == new_path ? "" : get_log_path();
    path = new_path;
  }
  void set_log_path(const std::string& new_path) { log_path = new_path == path ? "" : new_path; }

  bool has_modification_time() const { return modification_time != ModificationTime(); }
  // Returns the offset after the last event that was read from trusted bytes.
  uint64_t get_trusted_end() const {
    return std::max(fingerprint.head.offset, fingerprint.tail.get_end());
  }

  // Returns the part of a range that applies from `offset` on, as the range and the part's end.
  std::optional<std::pair<EmittedRange, uint64_t>> find_range(uint64_t offset) const;
  // Replaces the ranges that begin at or after `range`, and the cuts inside its new bytes.
  void add_range(const EmittedRange& range);
  // Discards the ranges that end after `offset`, and the cuts after it.
  void discard_ranges_after(uint64_t offset);
  // Replaces a range that has an unknown end with one up to the end of `file`.
  void resolve_unknown_end(const ByteSource& file);
  void advance_acked_position(uint64_t position);

  bool operator==(const FileCheckpoint&) const = default;
};

}  // namespace runnel::dir_tail
