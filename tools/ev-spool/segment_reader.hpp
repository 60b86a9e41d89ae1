// Reads the synced frames of one segment, and reports every unacknowledged byte that is missing or
// corrupt. Such bytes count as acknowledged once all records before them are, so each loss is
// reported by one run only.
#pragma once

#include "common/process/data_loss.hpp"
#include "tools/ev-spool/frame.hpp"
#include "tools/ev-spool/spool_directory.hpp"

namespace runnel::ev_spool {

class SegmentReader {
 public:
  SegmentReader(SpoolDirectory& directory, DataLossReporter& data_loss, SegmentId id,
                const SegmentEntry& entry);

  SegmentId get_id() const { return id_; }
  // Applies the changes of the writer. `entry` is null if the state no longer lists the segment.
  void update_entry(const SegmentEntry* entry);
  // Reads the synced size of an open segment. Throws SystemError if the file is unreadable.
  void poll_synced_size();

  // Returns the next frame with an unacknowledged record, if one is synced. Throws SystemError if
  // the file is unreadable, and can then be called again.
  std::optional<Frame> read_next_frame(Buffer& buffer);
  // Makes the next call open the path again, where the file may have been replaced or removed.
  void close_file() { file_ = File(); }
  bool has_unread_bytes() const {
    return entry_.status == SegmentStatus::open ? read_offset_ < entry_.size : !is_finished_;
  }

  // The caller has emitted the record that ends at `offset`, or all records of the last frame.
  void mark_emitted(uint64_t offset) { emitted_offset_ = offset; }
  void mark_frame_consumed() { consumed_offset_ = read_offset_; }
  uint64_t get_emitted_offset() const { return emitted_offset_; }
  void acknowledge_position(uint64_t position);

  uint64_t get_synced_size() const { return entry_.size; }
  uint64_t get_acked_offset() const;
  uint64_t get_unacked_size() const;
  bool is_delivered() const { return is_finished_ && entry_.acked_offset >= emitted_offset_; }
  // Reads the file unless the state has the count.
  uint64_t count_unacked_records() const;

  void quarantine_line(uint64_t begin, uint64_t end);

 private:
  bool open_file();
  void finish_segment(uint64_t file_size);
  bool is_delivered_meanwhile();
  void report_corrupt_range(uint64_t begin, uint64_t end);
  std::string quarantine_range(uint64_t begin, uint64_t end) const;
  std::string get_path() const { return directory_.get_segment_path(id_, entry_.version); }

  SpoolDirectory& directory_;
  DataLossReporter& data_loss_;
  SegmentId id_;
  SegmentEntry entry_;
  uint64_t header_size_;
  File file_;
  uint64_t read_offset_;
  uint64_t consumed_offset_;     // every record before it is emitted or lost
  uint64_t emitted_offset_ = 0;  // the end of the last emitted record
  bool is_finished_ = false;     // closed, and read to its end
};

}  // namespace runnel::ev_spool
