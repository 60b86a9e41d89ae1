// What a group's committed offsets show about its earlier runs. -o applies only to the partitions
// that existed when the group first ran. Any other partition without an offset is read from its
// beginning, because all of its records may have arrived since.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/kafka-get/group_offsets.hpp"

namespace runnel::kafka_get {

// Returns when the group began to read `topic`, or nullopt if `offsets` show no earlier run. A
// `partition_count` of INT32_MAX stands for all current partitions.
std::optional<TopicStart> infer_topic_start(const GroupOffsets& offsets, const std::string& topic,
                                            int64_t now_ms);

// Returns the shorter lists of topics that the group may have read before the others were added.
std::vector<std::vector<std::string>> infer_earlier_topic_lists(const GroupOffsets& offsets);

}  // namespace runnel::kafka_get
