// Builds the backlog report for records without cursors, which have no source to query.
//
// They form one stream, whose stream id and source id are the writer's id. It lags unless no record
// has arrived since the previous report and all its records are published.
#pragma once

#include <optional>
#include <utility>

#include "common/delivery/backlog_report.hpp"

namespace runnel::hdfs_bucket {

class CursorlessBacklog {
 public:
  explicit CursorlessBacklog(StreamId writer_id) : writer_id_(writer_id), stream_id_(writer_id) {}

  void record_arrival() { has_new_records_ = true; }

  // For records from several partitions or files, whose event times do not bound those that
  // are still unread. The stream is then reported with id 0, which has no event time.
  void ignore_event_times() { stream_id_ = 0; }

  // Returns nullopt until a record has arrived.
  std::optional<BacklogReport> take_report(bool has_unpublished_records) {
    has_reported_ |= has_new_records_;
    if (!has_reported_) return std::nullopt;
    BacklogReport report{.source_id = writer_id_, .description = "an input without cursors"};
    if (std::exchange(has_new_records_, false) || has_unpublished_records) {
      report.lagging_streams.push_back({stream_id_, 0, BacklogReport::unknown_end, "the input"});
    }
    return report;
  }

  // For the end of the input, after all records are published. Returns nullopt if none has arrived.
  std::optional<BacklogReport> build_final_report() const {
    if (!has_reported_ && !has_new_records_) return std::nullopt;
    return BacklogReport{.source_id = writer_id_, .is_final = true};
  }

 private:
  StreamId writer_id_;
  StreamId stream_id_;
  bool has_new_records_ = false;
  bool has_reported_ = false;
};

}  // namespace runnel::hdfs_bucket
