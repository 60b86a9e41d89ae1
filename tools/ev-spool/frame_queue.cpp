#include "tools/ev-spool/frame_queue.hpp"

#include <utility>

#include "common/base/units.hpp"
#include "tools/ev-spool/frame.hpp"

namespace runnel::ev_spool {

bool FrameQueue::add_record(const Record& record, StreamId stream, uint64_t position) {
  constexpr size_t target_frame_size = 60 * kibibyte;
  record.write_json(records_);
  ++open_frame_.record_count;
  if (position == 0) {
    ++open_frame_.cursorless_count;
  } else {
    open_frame_.positions[stream] = position;
  }
  if (records_.size() < target_frame_size) return false;
  finish_frame();
  return true;
}

void FrameQueue::finish_frame() {
  if (records_.empty()) return;
  const size_t offset = frames_.size();
  append_frame(records_.get_view(), open_frame_.positions, frames_);
  open_frame_.size = frames_.size() - offset;
  open_frame_.records_size = records_.size();
  summaries_.push_back(std::exchange(open_frame_, {}));
  records_.clear();
}

size_t FrameQueue::get_whole_frames_size(size_t max_size) const {
  size_t size = 0;
  for (const FrameSummary& frame : summaries_) {
    if (size + frame.size > max_size) break;
    size += frame.size;
  }
  return size;
}

FrameQueue::FrameSummary FrameQueue::remove_frames(size_t size) {
  FrameSummary sum;
  for (; sum.size < size; summaries_.pop_front()) {
    const FrameSummary& frame = summaries_.front();
    sum.size += frame.size;
    sum.record_count += frame.record_count;
    for (const auto& [stream, position] : frame.positions) sum.positions[stream] = position;
  }
  frames_.keep_suffix(frames_.size() - size);
  return sum;
}

uint64_t FrameQueue::count_cursorless_records() const {
  uint64_t record_count = open_frame_.cursorless_count;
  for (const FrameSummary& frame : summaries_) record_count += frame.cursorless_count;
  return record_count;
}

std::string FrameQueue::take_cursorless_lines() {
  finish_frame();
  std::string lines;
  size_t offset = 0;
  for (const FrameSummary& frame : summaries_) {
    if (frame.cursorless_count > 0) {
      lines += get_bytes().substr(offset + frame_header_size, frame.records_size);
    }
    offset += frame.size;
  }
  remove_frames(offset);
  return lines;
}

}  // namespace runnel::ev_spool
