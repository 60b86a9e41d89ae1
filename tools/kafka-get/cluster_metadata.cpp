#include "tools/kafka-get/cluster_metadata.hpp"

#include <algorithm>
#include <span>

#include "common/kafka/topic_config.hpp"
#include "common/log/log.hpp"
#include "common/process/poller.hpp"

namespace runnel::kafka_get {
namespace {

// The delay is constant, because librdkafka applies its own backoff to reconnections.
constexpr Duration startup_retry_delay{100};

// A request cannot be interrupted, so the first timeout is short, to detect a shutdown request
// soon. Each retry adds one step, to allow for a slow cluster.
constexpr Duration startup_timeout_step{500};
constexpr Duration max_startup_timeout{5000};

// Adds the offsets of `targets` to `offsets`, unless the request fails for any of them.
rd_kafka_resp_err_t request_offsets(kafka::Client& client, const PartitionOffsets& targets,
                                    Duration timeout, PartitionOffsets& offsets) {
  const kafka::PartitionList list = to_partition_list(targets);
  const auto error = ::rd_kafka_offsets_for_times(client.get_handle(), list.get(),
                                                  static_cast<int>(timeout.count()));
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return error;
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    const TopicPartition partition(entry.topic, entry.partition);
    if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR &&
        (entry.offset >= 0 || targets.at(partition) >= 0))
      offsets[partition] = entry.offset;
  }
  return error;
}

PartitionOffsets request_offsets_by_leader(kafka::Client& client, const ClusterLayout& layout,
                                           const PartitionOffsets& targets, Duration timeout) {
  std::map<int32_t, PartitionOffsets> targets_by_leader;
  for (const auto& target : targets)
    targets_by_leader[layout.get_leader_id(target.first)].insert(target);
  targets_by_leader.erase(-1);
  PartitionOffsets offsets;
  for (const auto& [leader_id, leader_targets] : targets_by_leader) {
    // A positive code comes from a broker that responds, and may concern one partition only.
    if (request_offsets(client, leader_targets, timeout, offsets) <= 0) continue;
    for (const auto& target : leader_targets) {
      if (request_offsets(client, {target}, timeout, offsets) < 0) break;
    }
  }
  return offsets;
}

// Returns whether all topics of `layout` are available. Throws FatalError for a permanent error.
bool check_topics(const ClusterLayout& layout) {
  bool is_available = true;
  for (const auto& [name, topic] : layout.topics) {
    if (topic.error == RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    if (!kafka::is_outage_error(topic.error))
      throw FatalError("cannot read the topic '{}': {}", name, ::rd_kafka_err2str(topic.error));
    is_available = false;
  }
  return is_available;
}

}  // namespace

PartitionOffsets ClusterLayout::list_partitions(int64_t offset) const {
  PartitionOffsets partitions;
  for (const auto& [name, topic] : topics) {
    for (int32_t index = 0; index < std::ssize(topic.leader_ids); ++index)
      partitions[{name, index}] = offset;
  }
  return partitions;
}

int32_t ClusterLayout::get_leader_id(const TopicPartition& partition) const {
  if (!topics.contains(partition.first)) return -1;
  const std::vector<int32_t>& leader_ids = topics.at(partition.first).leader_ids;
  return partition.second < std::ssize(leader_ids) ? leader_ids[partition.second] : -1;
}

std::string ClusterLayout::describe_outage(const TopicPartition& partition) const {
  if (get_leader_id(partition) >= 0 || !topics.contains(partition.first)) return "";
  const TopicLayout& topic = topics.at(partition.first);
  if (topic.error != RD_KAFKA_RESP_ERR_NO_ERROR) return ::rd_kafka_err2str(topic.error);
  if (partition.second >= std::ssize(topic.leader_ids)) return "it does not exist";
  return "it has no leader; start a broker that has an in-sync replica of it";
}

ClusterMetadata::ClusterMetadata(kafka::Client& client, kafka::Settings settings,
                                 const TopicSelection& topics)
    : client_(client), settings_(std::move(settings)), topics_(topics.names) {
  if (topics.pattern)
    pattern_.emplace(*topics.pattern, Regex::Options{.matches_entire_subject = true});
  settings_.emplace_back("isolation.level", "read_uncommitted");
  for (const std::string& topic : topics_) client_.get_topic_handle(topic);
}

// The names of Kafka's internal topics start with two underscores.
bool ClusterMetadata::matches_pattern(std::string_view topic) {
  const std::scoped_lock lock(mutex_);
  return pattern_ && !topic.starts_with("__") &&
         pattern_->find_match(topic) == Regex::Result::match;
}

// One request covers all the topics for which `client` has a handle, or with a pattern all that
// exist. If it fails, each of `topics_` gets its error, and `has_response` is false.
ClusterLayout ClusterMetadata::request_layout(kafka::Client& client, Duration timeout,
                                              bool& has_response) {
  const rd_kafka_metadata_t* response = nullptr;
  const auto error = ::rd_kafka_metadata(client.get_handle(), pattern_ ? 1 : 0, nullptr, &response,
                                         static_cast<int>(timeout.count()));
  has_response = error == RD_KAFKA_RESP_ERR_NO_ERROR;
  ClusterLayout layout;
  for (const std::string& topic : topics_)
    layout.topics[topic].error = has_response ? RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART : error;
  if (!has_response) return layout;
  const kafka::Metadata metadata(response);
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (matches_pattern(topic.topic) && topic.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      layout.topics.try_emplace(topic.topic);
    const auto found = layout.topics.find(topic.topic);
    if (found == layout.topics.end()) continue;
    found->second = {topic.err, std::vector<int32_t>(topic.partition_cnt, -1)};
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      if (partition.id >= 0 && partition.id < topic.partition_cnt)
        found->second.leader_ids[partition.id] = partition.leader;
    }
  }
  return layout;
}

ClusterLayout ClusterMetadata::wait_for_topics(const ShutdownToken& shutdown) {
  Poller poller;
  poller.watch_shutdown(shutdown);
  poller.watch_stdout();
  for (Duration timeout = startup_timeout_step;; timeout += startup_timeout_step) {
    bool has_response = false;
    ClusterLayout layout =
        request_layout(client_, std::min(timeout, max_startup_timeout), has_response);
    if (check_topics(layout) && has_response) {
      client_.record_broker_response();
      return layout;
    }
    client_.process_events();  // logs the outage, or detects a permanent error
    client_.throw_if_failed();
    poller.wait_until(Clock::now() + startup_retry_delay);
    if (shutdown.is_requested()) throw ShutdownRequested();
  }
}

std::optional<ClusterLayout> ClusterMetadata::query_layout(Duration timeout) {
  bool has_response = false;
  ClusterLayout layout = request_layout(client_, timeout, has_response);
  return has_response ? std::optional(std::move(layout)) : std::nullopt;
}

PartitionOffsets ClusterMetadata::query_offsets(const ClusterLayout& layout,
                                                const PartitionOffsets& targets, Duration timeout) {
  return request_offsets_by_leader(client_, layout, targets, timeout);
}

std::optional<ClusterMetadata::HighWatermarks> ClusterMetadata::query_high_watermarks(
    const PartitionOffsets* partitions, Duration timeout) {
  kafka::Client* const client = get_uncommitted_client();
  if (client == nullptr) return std::nullopt;
  bool has_response = false;
  ClusterLayout layout = request_layout(*client, timeout, has_response);
  if (!has_response) return std::nullopt;
  PartitionOffsets targets = layout.list_partitions(RD_KAFKA_OFFSET_END);
  if (partitions != nullptr)
    std::erase_if(targets, [&](const auto& entry) { return !partitions->contains(entry.first); });
  PartitionOffsets offsets = request_offsets_by_leader(*client, layout, targets, timeout);
  return HighWatermarks{std::move(layout), std::move(offsets)};
}

std::optional<bool> ClusterMetadata::query_compaction(const std::string& topic) {
  const auto config = kafka::TopicConfig::query_config(client_, topic);
  return config ? std::optional(config->is_compacted) : std::nullopt;
}

// Returns null if the client cannot be created now, as at the descriptor limit.
kafka::Client* ClusterMetadata::get_uncommitted_client() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!uncommitted_client_) uncommitted_client_.emplace(RD_KAFKA_CONSUMER, settings_);
    for (const std::string& topic : topics_) uncommitted_client_->get_topic_handle(topic);
  } catch (const Error& error) {
    log::write_rate_limited("high watermarks", "cannot query the end offsets: {}", error.what());
    return nullptr;
  }
  // Its error events are discarded, because the main client reports the same outages.
  const kafka::Queue queue(::rd_kafka_queue_get_main(uncommitted_client_->get_handle()));
  while (rd_kafka_event_t* const event = ::rd_kafka_queue_poll(queue.get(), 0))
    ::rd_kafka_event_destroy(event);
  return &*uncommitted_client_;
}

}  // namespace runnel::kafka_get
