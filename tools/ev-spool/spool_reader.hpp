// Reads a spool's synced and unacknowledged records. It takes each frame from the oldest segment
// that has one, so each stream is in order, and so are consecutive runs of a writer. A segment that
// cannot be read is retried, and blocks only its own stream.
#pragma once

#include <map>

#include "common/base/error.hpp"
#include "common/process/stage_context.hpp"
#include "common/record/general_parser.hpp"
#include "common/record/record.hpp"
#include "tools/ev-spool/segment_reader.hpp"

namespace runnel::ev_spool {

class SpoolReader {
 public:
  struct StreamProgress {
    uint64_t acked_position = 0;
    uint64_t emitted_position = 0;
    uint64_t synced_position = 0;
    bool has_unread_records = false;
  };

  SpoolReader(StageContext& context, SpoolDirectory& directory);

  // Finds the records that were synced since the last call. Returns whether there are any.
  bool poll_segments();

  // Returns null if all records up to the last poll_segments() have been read. The record is valid
  // until the next call.
  Record* read_next_record();
  // These two describe the latest record.
  StreamId get_stream_id() const { return segment_id_.stream; }
  uint64_t get_position() const { return segment_id_.make_position(lines_offset_); }

  // Returns null if `line` is not a record. The record is valid until the next call.
  Record* parse_line(std::string_view line);

  // Throws FatalError if the last attempt to read a segment failed.
  void throw_if_unreadable() const;

  void apply_acks(const Positions& acks);
  // Stores the acknowledged offsets, and removes the delivered segments. Returns whether anything
  // changed. After a DiskFullError it can be called again.
  bool save_checkpoint();

  std::map<StreamId, StreamProgress> get_stream_progress() const;
  uint64_t get_unacked_size() const;
  // Stops at `deadline`, and then returns nullopt.
  std::optional<uint64_t> count_unacked_records(Clock::time_point deadline) const;

 private:
  struct ReadFailure {
    std::string message;
    Clock::time_point retry_time;
  };

  bool read_next_frame();
  void record_failure(StreamId stream, const SystemError& error);

  StageContext& context_;
  SpoolDirectory& directory_;
  StallWatch read_watch_;
  std::map<SegmentId, SegmentReader> segments_;
  std::map<StreamId, ReadFailure> failures_;
  SegmentReader* segment_ = nullptr;  // valid while `lines_` is not empty
  SegmentId segment_id_;
  Buffer buffer_;
  std::string_view lines_;
  uint64_t lines_offset_ = 0;
  GeneralParser general_parser_;
  Record record_;
};

}  // namespace runnel::ev_spool
