// The metric consumer_lag_records. librdkafka updates the end offsets of partitions only when it
// fetches, and it stops fetching exactly when the lag grows, so each sample queries the brokers.
#pragma once

#include <mutex>

#include "common/metrics/metric.hpp"
#include "tools/kafka-get/cluster_metadata.hpp"

namespace runnel::kafka_get {

class LagGauge {
 public:
  LagGauge(MetricRegistry& metrics, ClusterMetadata& cluster);

  // Sets the first offset of `partition` that is not written yet.
  void set_offset(const TopicPartition& partition, int64_t offset);
  void clear_offsets();

 private:
  // Runs on the metrics thread. Returns nullopt if no partition is set or a request fails.
  std::optional<double> measure_lag();

  ClusterMetadata& cluster_;
  std::mutex mutex_;
  PartitionOffsets offsets_;
  CallbackMetric metric_;  // last, because its callback uses the other members
};

}  // namespace runnel::kafka_get
