// The event-time progress of all writers of a root, and the sources that have fed it. Each commit
// log entry stores it. All times are epoch milliseconds.
//
// The watermark is the event time up to which all records are considered published. A source's
// watermark is the minimum over its lagging streams, and the root's is the minimum over its
// sources. If no stream lags, the idle watermark applies: it advances from the maximum event time
// at the rate of the clock. The last bucket of an idle topic therefore completes, but a replay of
// last year's records does not complete the day in which it stopped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "common/delivery/cursor.hpp"

namespace runnel::hdfs_bucket {

// The event time that a stream has reached, as EventTimeSampler estimates it; 0 stands for unknown.
struct StreamEventTimes {
  int64_t lagging_ms = 0;  // applies while more records are waiting
  int64_t drained_ms = 0;  // applies once none is

  bool operator==(const StreamEventTimes&) const = default;
};

// The event times of the records in one batch.
struct BatchEventTimes {
  std::map<StreamId, StreamEventTimes> stream_times;
  int64_t rolled_at_ms = 0;
};

struct SourceWatermark {
  int64_t watermark_ms = 0;
  int64_t updated_at_ms = 0;
  std::string host;            // of the writer that updated it
  std::string description;     // as in BacklogReport
  std::string slowest_stream;  // the description of the stream that determines `watermark_ms`

  bool operator==(const SourceWatermark&) const = default;
};

struct WatermarkState {
  static constexpr size_t max_known_sources = 1024;

  std::map<StreamId, StreamEventTimes> stream_times;      // of published records
  std::map<uint64_t, SourceWatermark> source_watermarks;  // by source id
  std::map<std::string, int64_t> open_directories;  // those without _SUCCESS, and their end times
  // The maximum over the times of all streams. It is capped at the clock.
  int64_t max_event_time_ms = 0;
  int64_t max_event_time_updated_at_ms = 0;
  // The ids of the sources whose records were published, finished ones too, and the approximate
  // time of their last commit. It is also maintained without --complete-after.
  std::map<uint64_t, int64_t> known_sources;

  // Evicts the least recent sources beyond `max_known_sources`.
  void add_known_sources(const std::set<uint64_t>& source_ids, int64_t now_ms);
  // Returns the ids in `known_sources` and in `source_watermarks`.
  std::set<uint64_t> get_source_ids() const;

  void add_open_directory(const std::string& directory, int64_t bucket_end_ms);
  void update_max_event_time(int64_t event_time_ms, int64_t now_ms);
  // Adds the times of those streams of a batch that are in `committed_positions`. The others have
  // no new records: another writer has published them.
  void add_batch_times(const BatchEventTimes& times, const Positions& committed_positions);
  // Removes the streams that are not in `positions`. One whose last events `max_event_time_ms` does
  // not include yet stays until the next poll has counted it as drained.
  void remove_retired_streams(const Positions& positions);

  // Both return 0 until there is a maximum event time.
  int64_t compute_idle_watermark(int64_t now_ms) const;
  int64_t compute_watermark(int64_t now_ms) const;

  bool operator==(const WatermarkState&) const = default;
};

}  // namespace runnel::hdfs_bucket
