// The file of records that were not delivered to Kafka. It is created at the first write, with mode
// 0600. Several processes may append to it.
#pragma once

#include <filesystem>

#include "common/base/buffer.hpp"
#include "common/process/stage_context.hpp"
#include "common/record/record.hpp"

namespace runnel::kafka_put {

class RejectsFile {
 public:
  // Throws SystemError if `path` is not writable, so that the tool fails before it reads any
  // record.
  RejectsFile(StageContext& context, std::filesystem::path path);

  const std::filesystem::path& get_path() const { return path_; }
  uint64_t get_record_count() const { return record_count_; }

  // Marks `record` with `reason`, and buffers it until try_sync_records().
  void add_record(Record& record, std::string_view reason, bool has_cursor);
  bool is_full() const { return pending_.size() >= max_body_size; }
  bool has_unsynced_records() const { return !pending_.empty(); }

  // Writes the buffered records, and syncs the file and its directory. If that fails and
  // `can_retry` is set, it reports a stall and returns false. Without `can_retry` it discards the
  // records, reports those without a cursor as lost, and throws FatalError.
  bool try_sync_records(bool can_retry, Clock::time_point now);

 private:
  StageContext& context_;
  StallWatch watch_{context_.stalls};
  Clock::time_point next_retry_time_;
  uint64_t pending_cursorless_count_ = 0;
  std::filesystem::path path_;
  Buffer pending_;
  uint64_t record_count_ = 0;
};

}  // namespace runnel::kafka_put
