#include "tools/kafka-put/delivery_stalls.hpp"

#include <fmt/ranges.h>

#include <atomic>

namespace runnel::kafka_put {
namespace {

constexpr Duration sample_interval = std::chrono::seconds(1);

int32_t load_partition(Entry& entry) {
  return std::atomic_ref(entry.partition).load(std::memory_order_relaxed);
}

// Returns "" if the metadata shows no fault.
std::string describe_replica_fault(const PartitionMetadata& partition,
                                   std::optional<size_t> min_in_sync_count) {
  const std::string replicas = fmt::format("{}", fmt::join(partition.replicas, ", "));
  if (partition.leader.empty())
    return fmt::format("it has no leader; start one of its brokers: {}", replicas);
  if (partition.in_sync_count >= min_in_sync_count.value_or(partition.replicas.size())) return "";
  return fmt::format(
      "it has {}, {} min.insync.replicas{}; its leader is {}; check its other brokers among {}",
      format_count(partition.in_sync_count, "in-sync replica"),
      min_in_sync_count ? "below" : "possibly below",
      min_in_sync_count ? fmt::format("={}", *min_in_sync_count) : "", partition.leader, replicas);
}

}  // namespace

std::string describe_stall(const Topic& topic, int32_t partition) {
  if (const std::string problem = topic.describe_problem(); !problem.empty())
    return fmt::format("the topic '{}'; {}", topic.name, problem);
  const std::vector<PartitionMetadata>& partitions = topic.metadata.partitions;
  if (topic.status != TopicStatus::found)
    return fmt::format("the metadata of the topic '{}'; no broker responds", topic.name);
  const auto describe_partition = [&](size_t index, std::string_view cause) {
    return fmt::format("topic {} partition {}; {}", topic.name, index, cause);
  };
  const bool is_known = partition >= 0 && partition < std::ssize(partitions);
  for (size_t index = 0; index < partitions.size(); ++index) {
    if (is_known && std::cmp_not_equal(index, partition)) continue;
    const std::string fault =
        describe_replica_fault(partitions[index], topic.metadata.config.min_in_sync_count);
    if (!fault.empty()) return describe_partition(index, fault);
  }
  if (!is_known) return fmt::format("the topic '{}'; its records are unacknowledged", topic.name);
  return describe_partition(partition,
                            fmt::format("its records are unacknowledged; its leader is {}",
                                        partitions[partition].leader));
}

std::map<std::string, Entry*> DeliveryStalls::find_stalled_entries() {
  for (const auto& [name, stall] : stalls_) {
    if (const auto found = topics_.get_topics().find(name); found != topics_.get_topics().end())
      found->second->stalled_partitions.clear();
  }
  std::map<std::string, Entry*> oldest_entries;
  if (queue_.get_first_sequence_number() >= sampled_sequence_number_) return oldest_entries;
  queue_.visit_pending_entries([&](Entry& entry) {
    if (entry.sequence_number >= sampled_sequence_number_) return;
    oldest_entries.try_emplace(entry.topic->name, &entry);
    if (const int32_t partition = load_partition(entry); partition >= 0)
      entry.topic->stalled_partitions.insert(partition);
  });
  return oldest_entries;
}

void DeliveryStalls::report_stall(Entry& oldest, bool is_reported) {
  Topic& topic = *oldest.topic;
  auto stall = stalls_.find(topic.name);
  if (stall == stalls_.end()) {
    TopicStall new_stall{oldest.sequence_number, sample_time_, StallWatch(monitor_)};
    stall = stalls_.emplace(topic.name, std::move(new_stall)).first;
  }
  if (!is_reported) return stall->second.watch.end_wait();
  if (topic.status == TopicStatus::found) topics_.request_refresh(topic);
  stall->second.watch.begin_wait(describe_stall(topic, load_partition(oldest)),
                                 stall->second.start_time);
}

void DeliveryStalls::sample_queue(Clock::time_point now, bool is_reported) {
  // An empty queue is not sampled while the input is idle, so its stalls end here.
  const bool has_recovered = !stalls_.empty() && !queue_.has_pending_entries();
  if (now < sample_time_ + sample_interval && !has_recovered) return;
  const std::map<std::string, Entry*> oldest_entries = find_stalled_entries();
  std::erase_if(stalls_, [&](const auto& stall) {
    const auto oldest = oldest_entries.find(stall.first);
    return oldest == oldest_entries.end() ||
           oldest->second->sequence_number != stall.second.oldest_sequence_number;
  });
  for (const auto& [name, oldest] : oldest_entries) report_stall(*oldest, is_reported);
  stall_start_ = never;
  for (const auto& [name, stall] : stalls_) stall_start_ = std::min(stall_start_, stall.start_time);
  queue_.set_stalled(!oldest_entries.empty());
  sample_time_ = now;
  sampled_sequence_number_ = queue_.get_next_sequence_number();
}

}  // namespace runnel::kafka_put
