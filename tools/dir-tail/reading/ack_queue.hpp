// The streams of one file that await an ack, in the order of their emission. Acks of different
// streams arrive in any order, but the file is delivered only as far as all earlier streams are.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "common/delivery/cursor.hpp"

namespace runnel::dir_tail {

class AckQueue {
 public:
  struct Entry {
    StreamId stream = 0;
    uint64_t last_position = 0;  // of the last record
    uint64_t end_offset = 0;     // after the empty lines that follow that record
    uint64_t acked_position = 0;
  };

  const std::vector<Entry>& get_entries() const { return entries_; }

  // `last_position` is 0 if the block has no record.
  void add_block(StreamId stream, uint64_t last_position, uint64_t end_offset) {
    if (entries_.empty() || entries_.back().stream != stream) entries_.push_back({stream});
    Entry& entry = entries_.back();
    entry.last_position = std::max(entry.last_position, last_position);
    entry.end_offset = end_offset;
  }

  // The events between the two offsets overlap, so a replay cannot start among them.
  void add_event_group(uint64_t begin, uint64_t end) { group_begins_[end] = begin; }

  // Returns the offset up to which the file is delivered, or 0 if `acks` show none.
  uint64_t apply_acks(const Positions& acks) {
    const uint64_t offset = advance_entries(acks);
    group_begins_.erase(group_begins_.begin(), group_begins_.upper_bound(offset));
    return group_begins_.empty() ? offset : std::min(offset, group_begins_.begin()->second);
  }

  // The bytes after `offset` will be read again, so the pending acks do not cover them.
  void limit_offsets(uint64_t offset) {
    for (Entry& entry : entries_) entry.end_offset = std::min(entry.end_offset, offset);
    group_begins_.erase(group_begins_.upper_bound(offset), group_begins_.end());
  }

 private:
  uint64_t advance_entries(const Positions& acks) {
    for (Entry& entry : entries_) {
      entry.acked_position = std::max(entry.acked_position, get_position(acks, entry.stream));
    }
    uint64_t offset = 0;
    for (; !entries_.empty(); entries_.erase(entries_.begin())) {
      const Entry& entry = entries_.front();
      if (entry.acked_position < entry.last_position) {
        return std::max(offset, std::min(entry.acked_position, entry.end_offset));
      }
      offset = std::max(offset, entry.end_offset);
    }
    return offset;
  }

  std::vector<Entry> entries_;
  std::map<uint64_t, uint64_t> group_begins_;  // by the end of each group
};

}  // namespace runnel::dir_tail
