#include "tools/kafka-get/lag_gauge.hpp"

#include <algorithm>

namespace runnel::kafka_get {

LagGauge::LagGauge(MetricRegistry& metrics, ClusterMetadata& cluster)
    : cluster_(cluster),
      metric_(metrics, {"consumer_lag_records", "Unread messages in this consumer's partitions"},
              [this] { return measure_lag(); }) {}

void LagGauge::set_offset(const TopicPartition& partition, int64_t offset) {
  const std::scoped_lock lock(mutex_);
  offsets_[partition] = offset;
}

void LagGauge::clear_offsets() {
  const std::scoped_lock lock(mutex_);
  offsets_.clear();
}

std::optional<double> LagGauge::measure_lag() {
  std::unique_lock lock(mutex_);
  const PartitionOffsets offsets = offsets_;
  lock.unlock();
  if (offsets.empty()) return std::nullopt;

  // The timeout is short because a shutdown waits for this sample.
  const auto ends = cluster_.query_high_watermarks(&offsets, Duration(1200));
  if (!ends || ends->offsets.size() != offsets.size()) return std::nullopt;
  int64_t lag = 0;
  for (const auto& [partition, end] : ends->offsets)
    lag += std::max<int64_t>(end - offsets.at(partition), 0);
  return lag;
}

}  // namespace runnel::kafka_get
