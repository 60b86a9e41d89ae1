// The backlog report of a consumer group.
#pragma once

#include <string>
#include <vector>

#include "common/delivery/backlog_report.hpp"
#include "tools/kafka-get/cluster_metadata.hpp"
#include "tools/kafka-get/group_offsets.hpp"

namespace runnel::kafka_get {

// Reports the partitions of `topics` that have records after their committed offsets, whichever
// member they are assigned to. That includes the records behind an open transaction. If a request
// fails or times out, the source id of the report is 0.
BacklogReport query_group_backlog(ClusterMetadata& cluster, OffsetStore& store,
                                  const TopicSelection& topics);

}  // namespace runnel::kafka_get
