// The key of a partition, and lists of partitions for librdkafka.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "common/kafka/client.hpp"

namespace runnel::kafka_get {

using TopicPartition = std::pair<std::string, int32_t>;
using PartitionOffsets = std::map<TopicPartition, int64_t>;

inline std::string describe_partition(const TopicPartition& partition) {
  return fmt::format("topic {} partition {}", partition.first, partition.second);
}

inline kafka::PartitionList to_partition_list(const PartitionOffsets& offsets) {
  kafka::PartitionList list(::rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    ::rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)
        ->offset = offset;
  }
  return list;
}

}  // namespace runnel::kafka_get
