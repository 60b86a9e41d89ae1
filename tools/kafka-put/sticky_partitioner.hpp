// Chooses partitions as the Java producer does: by the murmur2 hash of the key. Consecutive records
// without a key form a sticky batch, which goes to one partition, so that Kafka's batches are
// large.
//
// librdkafka's own sticky partitioner reads the clock and takes a lock for every message, and makes
// many small batches at a high rate.
#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <set>

#include "common/base/clock.hpp"

namespace runnel::kafka_put {

class StickyPartitioner {
 public:
  StickyPartitioner();

  // Returns the number of the sticky batch for the next record. A new batch starts if `record_size`
  // would take the current one past `batch_size`.
  uint32_t assign_batch(size_t record_size, size_t batch_size) {
    batch_bytes_ += record_size;
    if (batch_bytes_ > batch_size) start_batch(record_size);
    return batch_number_;
  }

  // Starts a new batch if the current one is older than `max_batch_age`, so that records are
  // distributed over the partitions at a low rate too.
  void rotate_expired_batch();

 private:
  static constexpr Duration max_batch_age{100};

  void start_batch(size_t bytes);

  uint32_t batch_number_;
  size_t batch_bytes_ = 0;
  Clock::time_point batch_start_time_ = Clock::now();
};

// Returns the first batch number from `sticky_batch` whose partition is not stalled, if any.
uint32_t skip_stalled_partitions(uint32_t sticky_batch, size_t partition_count,
                                 const std::set<int32_t>& stalled_partitions);

// librdkafka's partitioner callback, which any thread may call. `entry` is an Entry.
int32_t choose_partition(const rd_kafka_topic_t* topic, const void* key, size_t key_size,
                         int32_t partition_count, void* topic_opaque, void* entry);

}  // namespace runnel::kafka_put
