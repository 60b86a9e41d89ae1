// One entry of the commit log. The newest entry is the whole state: the published position of every
// stream, and the operations that may remain to be applied.
//
//   runnel-commit 3
//   stream ID POSITION SECOND   SECOND is the epoch second of the stream's last commit
//   publish UPLOAD PATH
//   delete UPLOAD
//   dead WRITER SECOND          a DataNode may finish an upload long after its writer was killed
//   end
//
// The entry also stores the WatermarkState. All lines but the first require --complete-after:
//
//   source SOURCE COMMITTED_MS                  known_sources
//   time STREAM LAGGING_MS DRAINED_MS           stream_times
//   hold SOURCE WATERMARK_MS UPDATED_MS HOST    source_watermarks
//   description SOURCE TEXT                     its description, if any
//   slowest SOURCE TEXT                         its slowest_stream, if any
//   open END_MS DIRECTORY                       open_directories
//   latest EVENT_TIME_MS UPDATED_MS             max_event_time_ms
//
// Version 1 has none of those lines. Version 2 lacks `source`, `description` and `slowest`, and its
// `time` has the event times of the stream's last two records.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

namespace runnel::hdfs_bucket {

struct CommitEntry {
  Positions positions;
  std::map<StreamId, int64_t> committed_at;      // in epoch seconds
  std::map<std::string, std::string> publishes;  // paths relative to the root, by upload name
  std::set<std::string> deletes;                 // upload names
  std::map<StreamId, int64_t> dead_writers;      // the epoch second at which each was declared dead
  WatermarkState watermarks;
  int version = 3;  // that was parsed; serialize_entry() always writes version 3

  // Throws a FatalError that names `file_name`.
  static CommitEntry parse_entry(std::string_view text, std::string_view file_name);
  std::string serialize_entry() const;
};

}  // namespace runnel::hdfs_bucket
