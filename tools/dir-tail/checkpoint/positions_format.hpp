// The text of the --positions file: a snapshot, which is replaced atomically, and after its "end" a
// journal, which is appended to before each block of records is emitted.
//
//   runnel-positions 3
//   source ID
//   scanned SECONDS NANOSECONDS
//   unread INODE LOG_PATH
//   rotating LOG_PATH
//   streams COUNT STREAM...
//   file STATE CLOSED_TIME DEVICE INODE BIRTH_TIME ACKED_POSITION KNOWN_SIZE SECONDS NANOSECONDS
//        FINAL_SIZE HEAD TAIL PATH
//   log LOG_PATH
//   archive COMPRESSED_SIZE
//   anchors ANCHOR...
//   range STREAM BEGIN END CHECKSUM
//   cut OFFSET
//   end
//   select FILE_INDEX
//   range ...
//   cut ...
//
// HEAD, TAIL and ANCHOR are each an offset, a size and a checksum. The lines from "log" to "cut"
// are optional, and belong to the preceding "file" or "select".
//
// Each line after the first ends in a checksum of itself and of all lines before it. A damaged
// snapshot is an error, because a wrong offset would skip records. The journal ends at its first
// damaged line, which can only cause duplicates.
//
// Version 2 lacks "scanned", "unread", "rotating", "log" and "archive". Version 1 has no line
// checksums and no journal, and only these lines:
//
//   file STREAM INODE ACKED_POSITION FINAL_SIZE HEAD TAIL PATH
//   cut OFFSET
#pragma once

#include <fmt/format.h>

#include <set>
#include <span>
#include <string>
#include <vector>

#include "tools/dir-tail/checkpoint/file_checkpoint.hpp"
#include "tools/dir-tail/checkpoint/scan_checkpoint.hpp"

namespace runnel::dir_tail {

struct StoredPositions {
  uint64_t source_id = 0;      // 0 in version 1
  std::set<StreamId> streams;  // all that a sink may store a position of
  std::vector<FileCheckpoint> checkpoints;
  std::optional<ScanCheckpoint> scan;  // the versions without it did not read compressed files
  size_t damaged_line_number = 0;      // of the journal; 0 if it is intact, or only its end is torn
};

// Throws a FatalError that names `file_name` if the snapshot is damaged or has an unknown version.
StoredPositions parse_positions(std::string_view contents, std::string_view file_name);

// Its results must be written to one file, in order, and begin with a snapshot.
class PositionsFormatter {
 public:
  // Each result is valid until the next call.
  std::string_view format_snapshot(uint64_t source_id, const ScanCheckpoint& scan,
                                   const std::set<StreamId>& streams,
                                   std::span<const FileCheckpoint* const> checkpoints);
  // `file_index` is an index in the `checkpoints` of the snapshot.
  std::string_view format_journal_entry(size_t file_index, const std::optional<EmittedRange>& range,
                                        std::optional<uint64_t> cut);

 private:
  template <class Format, class... Args>
  void append_text(const Format& format, const Args&... args);
  void finish_line();
  void append_checkpoint(const FileCheckpoint& checkpoint);
  void append_range_checksum(const RangeChecksum& range);
  void append_range_line(const EmittedRange& range);
  void append_cut_line(uint64_t offset);

  std::string text_;
  size_t line_start_ = 0;
  uint64_t line_checksum_ = 0;
};

}  // namespace runnel::dir_tail
