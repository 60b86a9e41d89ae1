// A filter's side of the ack protocol. It reports dropped records to their source, which could
// otherwise not checkpoint past them until the sink acknowledges a later record.
//
// A malformed or reordered cursor and an unreachable source do not fail the filter: the sink
// detects those, and a drop that is not reported only delays a checkpoint.
#pragma once

#include <string>

#include "common/delivery/path_probe.hpp"
#include "common/delivery/stream_table.hpp"
#include "common/record/record.hpp"

namespace runnel {

class DropReporter {
 public:
  // If `output_has_cursors` is false, no sink is on this filter's path.
  explicit DropReporter(bool output_has_cursors = true);

  // The result has no stream if the cursor of `record` is missing, malformed or out of order.
  StreamPosition track_record(const Record& record) {
    return record.get_cursor().empty() ? StreamPosition() : track_cursor(record.get_cursor());
  }

  // Appends this filter's tag to the cursor of `record`.
  void mark_passed(StreamPosition stream_position, Record& record) {
    if (stream_position.stream == nullptr) {
      ++passed_cursorless_count_;
      return;
    }
    stream_position.stream->passed_cursorless_count = passed_cursorless_count_;
    stream_position.stream->last_passed = stream_position.position;
    append_filter_tag(record);
  }

  void mark_dropped(StreamPosition stream_position) {
    if (stream_position.stream != nullptr) streams_.schedule_message(*stream_position.stream);
  }

  // Reports, for each stream, the records that were dropped after the last one that was passed.
  // A StreamPosition from before this call may be invalid afterwards.
  void send_drop_reports();

 private:
  StreamPosition track_cursor(std::string_view cursor);
  void append_filter_tag(Record& record);
  void probe_path(const IncomingStream& stream);
  void evict_retired_streams();

  StreamTable streams_;
  uint32_t filter_id_;
  std::string filter_tag_;
  std::string tagged_cursor_;
  uint64_t passed_cursorless_count_ = 0;
  bool output_has_cursors_;
  PathProber prober_;
  size_t checked_stream_count_ = 0;  // the table's size after the last eviction
};

}  // namespace runnel
