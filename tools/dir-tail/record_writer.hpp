// Writes the events of a block as records.
#pragma once

#include "common/delivery/ack_tracker.hpp"
#include "common/stream/output.hpp"
#include "tools/dir-tail/reading/tailed_file.hpp"

namespace runnel::dir_tail {

class RecordWriter {
 public:
  RecordWriter(Output& output, bool is_container_log, uint64_t max_count)
      : output_(output), is_container_log_(is_container_log), remaining_count_(max_count) {}

  // The events after `max_count` are omitted. They get no ack, so the next run reads them.
  bool has_reached_max_count() const { return remaining_count_ == 0; }

  // `ack_tracker` assigns the cursors, unless it is null.
  void write_block(const EventBlock& block, const FileCheckpoint& checkpoint,
                   AckTracker* ack_tracker);

 private:
  void set_file_headers(const FileCheckpoint& checkpoint);
  void add_runtime_headers(const Event& event);

  Output& output_;
  bool is_container_log_;
  uint64_t remaining_count_;
  int64_t read_epoch_millis_ = 0;
  Record file_headers_;  // those that all records of the block have
  Record record_;
};

}  // namespace runnel::dir_tail
