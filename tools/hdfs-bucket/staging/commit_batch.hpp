// The closed local files that one commit publishes, and the stream positions that they cover.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "common/delivery/cursor.hpp"
#include "common/format/compression/codec.hpp"

namespace runnel::hdfs_bucket {

struct ClosedFile {
  std::filesystem::path local_path;
  std::string path;  // relative to the root
  Codec codec = Codec::none;
  int64_t bucket_end_ms = 0;  // 0 if the file's directory gets no _SUCCESS
  uint64_t record_count = 0;
  // These describe the file's first record. A recovered file has neither.
  int64_t event_time_ms = 0;
  std::string sender;  // see describe_sender()
};

struct CommitBatch {
  std::vector<ClosedFile> files;
  // Both have an entry for each stream that has records in `files`.
  Positions first_positions;
  Positions last_positions;
  // False if the stream may have been retired. If this is empty, no stream can be.
  std::function<bool(StreamId)> is_stream_live;

  // Whether every record lies above its stream's position in `published`.
  bool is_unpublished(const Positions& published) const {
    return std::ranges::all_of(first_positions, [&](const auto& entry) {
      return entry.second > get_position(published, entry.first);
    });
  }
};

}  // namespace runnel::hdfs_bucket
