#include "tools/kafka-put/sticky_partitioner.hpp"

#include <atomic>
#include <random>
#include <tuple>

#include "tools/kafka-put/in_flight_queue.hpp"

namespace runnel::kafka_put {
namespace {

int32_t choose_sticky_partition(const rd_kafka_topic_t* topic, uint32_t sticky_batch,
                                int32_t partition_count) {
  // The partition is chosen once per sticky batch, because the availability check takes a lock.
  thread_local std::tuple<const rd_kafka_topic_t*, uint32_t, int32_t> cached_request;
  thread_local int32_t cached_partition = 0;
  if (const std::tuple request(topic, sticky_batch, partition_count); request != cached_request) {
    cached_request = request;
    cached_partition = static_cast<int32_t>(sticky_batch % partition_count);
    for (int32_t attempt = 0; attempt < partition_count;
         ++attempt, cached_partition = (cached_partition + 1) % partition_count) {
      if (::rd_kafka_topic_partition_available(topic, cached_partition) != 0) break;
    }
  }
  return cached_partition;
}

}  // namespace

StickyPartitioner::StickyPartitioner() : batch_number_(std::random_device()()) {}

void StickyPartitioner::start_batch(size_t bytes) {
  ++batch_number_;
  batch_bytes_ = bytes;
  batch_start_time_ = Clock::now();
}

void StickyPartitioner::rotate_expired_batch() {
  if (batch_bytes_ > 0 && Clock::now() - batch_start_time_ > max_batch_age) start_batch(0);
}

uint32_t skip_stalled_partitions(uint32_t sticky_batch, size_t partition_count,
                                 const std::set<int32_t>& stalled_partitions) {
  if (stalled_partitions.size() >= partition_count) return sticky_batch;
  while (stalled_partitions.contains(static_cast<int32_t>(sticky_batch % partition_count)))
    ++sticky_batch;
  return sticky_batch;
}

int32_t choose_partition(const rd_kafka_topic_t* topic, const void* key, size_t key_size,
                         int32_t partition_count, void* topic_opaque, void* entry) {
  Entry& queued = *static_cast<Entry*>(entry);
  const int32_t partition =
      key != nullptr ? ::rd_kafka_msg_partitioner_murmur2(topic, key, key_size, partition_count,
                                                          topic_opaque, entry)
                     : choose_sticky_partition(topic, queued.sticky_batch, partition_count);
  std::atomic_ref(queued.partition).store(partition, std::memory_order_relaxed);
  return partition;
}

}  // namespace runnel::kafka_put
