// The records that a writer has accepted and not yet stored, encoded as frames.
#pragma once

#include <deque>
#include <string>

#include "common/base/buffer.hpp"
#include "common/delivery/cursor.hpp"
#include "common/record/record.hpp"

namespace runnel::ev_spool {

class FrameQueue {
 public:
  struct FrameSummary {
    size_t size = 0;
    size_t records_size = 0;
    uint64_t record_count = 0;
    uint64_t cursorless_count = 0;  // of the records that no source can replay
    Positions positions;
  };

  // `position` is 0 if the record had no cursor. Returns whether the record completes a frame.
  bool add_record(const Record& record, StreamId stream, uint64_t position);
  // Makes a frame of the records that are in none yet.
  void finish_frame();

  // Returns the finished frames.
  std::string_view get_bytes() const { return frames_.get_view(); }
  // Returns the size of the leading frames that fit in `max_size` bytes.
  size_t get_whole_frames_size(size_t max_size) const;
  // Removes the leading frames, which have `size` bytes, and returns their sum.
  FrameSummary remove_frames(size_t size);

  uint64_t count_cursorless_records() const;
  // Empties the queue. Returns the JSON lines of each frame that has a record without a cursor.
  std::string take_cursorless_lines();

 private:
  Buffer records_;
  FrameSummary open_frame_;
  Buffer frames_;
  std::deque<FrameSummary> summaries_;
};

}  // namespace runnel::ev_spool
