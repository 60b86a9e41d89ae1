// The storing half of a spool. Records are batched into frames, and many frames share one sync.
// Acks are sent to the sources after the sync. A replayed record that any writer of the spool has
// stored is skipped. While the spool or the disk is full the writer is paused, and the caller must
// add no more than the rest of its input block.
#pragma once

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/delivery/backlog_client.hpp"
#include "common/process/stage_context.hpp"
#include "tools/ev-spool/segment_writer.hpp"

namespace runnel::ev_spool {

class SpoolWriter {
 public:
  SpoolWriter(StageContext& context, SpoolDirectory& directory, uint64_t max_size,
              Duration max_sync_delay);

  StreamId get_stream_id() const { return segments_.get_stream_id(); }

  void add_record(Record& record);
  // If the disk is full, keeps the records buffered and pauses.
  void sync_records();
  bool is_synced() const { return sync_deadline_ == never; }

  // Syncs, checkpoints and resumes if that is due, and receives the sources' messages. Call it
  // between blocks, at get_deadline(), and when get_descriptor() is readable.
  void process_events();
  Clock::time_point get_deadline() const;
  int get_descriptor() const { return ack_sender_.get_descriptor(); }
  // Makes the next process_events() check whether space was freed.
  void schedule_poll() { next_poll_time_ = Clock::time_point(); }

  bool is_paused() const { return paused_since_ != never; }
  bool is_disk_full() const { return !disk_error_.empty(); }
  // Returns how long the disk has been full with no frame stored.
  Duration get_disk_full_duration() const;
  // For a shutdown, in which the upstream stages cannot wait.
  void remove_size_limit();

  // Makes the writer store and acknowledge nothing more. Records then stay in get_queue().
  void stop_storing();
  bool is_storing() const { return is_storing_; }
  FrameQueue& get_queue() { return queue_; }

  // Closes the stream. Unless the input is known to have ended, the spool's backlog reports list
  // the stream until another writer starts.
  void finish_stream(bool has_input_ended);

 private:
  StreamPosition track_record(const Record& record);
  uint64_t& find_last_position(StreamId stream);
  void poll_directory(Clock::time_point now);
  void save_checkpoint();
  void announce_upstream_sources(Clock::time_point now);
  void update_pause();
  std::vector<BacklogReport> poll_source_reports();
  bool have_sources_finished();

  StageContext& context_;
  SpoolDirectory& directory_;
  uint64_t max_size_;
  Duration max_sync_delay_;
  SegmentWriter segments_;
  FrameQueue queue_;
  AckSender ack_sender_;
  BacklogClient backlog_client_;
  StallWatch space_watch_;

  Positions last_positions_;  // of the incoming streams since the last checkpoint, buffered or not
  std::optional<Positions> peer_positions_;  // of the other writers; scanned at most once per sync
  bool has_seen_cursor_ = false;
  bool is_storing_ = true;
  std::string disk_error_;  // empty unless the disk is full
  std::vector<uint64_t> unannounced_sources_;

  Clock::time_point start_time_ = Clock::now();
  Clock::time_point sync_deadline_ = never;
  Clock::time_point next_poll_time_;
  Clock::time_point next_checkpoint_time_;
  Clock::time_point paused_since_ = never;
  Clock::time_point disk_full_since_ = never;
};

}  // namespace runnel::ev_spool
