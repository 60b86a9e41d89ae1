// Appends frames to the segments of one new stream, and keeps their entries in the spool's state.
// The same offset of a segment never gets different bytes, even after a failed write.
#pragma once

#include <set>

#include "tools/ev-spool/frame_queue.hpp"
#include "tools/ev-spool/spool_directory.hpp"

namespace runnel::ev_spool {

class SegmentWriter {
 public:
  // `max_size` is the limit of the whole spool.
  SegmentWriter(SpoolDirectory& directory, uint64_t max_size);

  StreamId get_stream_id() const { return stream_id_; }
  uint64_t get_segment_size_limit() const { return segment_size_limit_; }
  // Returns the last position of the incoming `stream` that this writer or the state has.
  uint64_t get_incoming_position(StreamId stream) const;

  // Writes and syncs the finished frames, and removes them from `queue`. If it throws
  // DiskFullError, `queue` keeps those that did not fit.
  void store_frames(FrameQueue& queue);

  // Tells the other processes whether this writer waits for space.
  void set_paused(bool is_paused) const;
  // Closes the segment if its file was removed or truncated, or if it is fully acknowledged and a
  // writer waits for space. Only a closed segment can be removed.
  void close_segment_if_due();

  // These three take effect at the next save_checkpoint().
  void retire_incoming_streams(const std::vector<StreamId>& streams);
  void add_upstream_sources(const std::set<uint64_t>& source_ids);
  // Closes the segment. Unless `is_input_complete`, the writer stays in the state as interrupted.
  void finish_stream(bool is_input_complete);

  // Updates the state if anything has changed. After a DiskFullError it can be called again.
  void save_checkpoint();

 private:
  enum class Phase { running, interrupted, complete };

  void create_segment();
  void close_segment();
  bool is_segment_intact() const;
  void commit_frames(FrameQueue& queue, size_t size);
  void apply_changes(SpoolState& state);
  void update_writer_entry(SpoolState& state, int64_t now_seconds);

  SpoolDirectory& directory_;
  uint64_t max_size_;
  uint64_t segment_size_limit_;
  StreamId stream_id_;
  ProcessFlags own_flags_;
  Phase phase_ = Phase::running;
  bool has_predecessor_ = false;  // it has replaced the entry of an interrupted writer
  File segment_;
  SegmentId segment_id_;
  SegmentEntry segment_entry_;
  // The changes since the last checkpoint.
  bool has_changes_ = true;
  bool is_segment_listed_ = true;  // with its current status
  Positions incoming_positions_;
  std::vector<StreamId> retired_streams_;
  std::set<uint64_t> upstream_sources_;
};

}  // namespace runnel::ev_spool
