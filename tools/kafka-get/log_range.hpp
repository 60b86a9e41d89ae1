// What a PartitionReader asks about its partition's log, and the response.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/kafka-get/consumer_options.hpp"

namespace runnel::kafka_get {

struct LogRangeQuery {
  StartOffset start_offset;
  // For a `start_offset` that is relative to the end: also include the records from this epoch time
  // on. So a partition that starts late misses none that arrived in the meantime.
  std::optional<int64_t> since_ms;
  int64_t expected_end = 0;  // the highest offset that the reader expects to be in range
  bool needs_compaction = false;
};

struct LogRange {
  int64_t low = 0;
  int64_t stable_end = 0;  // an open transaction may hide the records from here on
  int64_t high = 0;  // the high watermark if `expected_end` > `stable_end`, or else `stable_end`
  int64_t start_offset = 0;     // the query's, within the range
  int32_t partition_count = 0;  // of the topic
  std::optional<bool> is_compacted;
};

}  // namespace runnel::kafka_get
