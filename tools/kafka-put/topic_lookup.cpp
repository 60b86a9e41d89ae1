#include "tools/kafka-put/topic_lookup.hpp"

#include <algorithm>
#include <span>

namespace runnel::kafka_put {
namespace {

// A configuration is optional, so a lookup continues without it after this time.
constexpr Duration config_timeout = std::chrono::seconds(5);

std::string describe_leader(const rd_kafka_metadata_t& cluster, int32_t broker_id) {
  const std::span brokers(cluster.brokers, cluster.broker_cnt);
  const auto broker = std::ranges::find(brokers, broker_id, &rd_kafka_metadata_broker_t::id);
  if (broker == brokers.end()) return "";
  return fmt::format("broker {} at {}:{}", broker_id, broker->host, broker->port);
}

void read_partitions(const rd_kafka_metadata_t& cluster, const rd_kafka_metadata_topic_t& topic,
                     TopicQuery& query) {
  query.status = TopicStatus::found;
  query.metadata.partitions.resize(topic.partition_cnt);
  for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
    if (partition.id < 0 || partition.id >= topic.partition_cnt) continue;
    query.metadata.partitions[partition.id] = {
        .leader = describe_leader(cluster, partition.leader),
        .replicas = {partition.replicas, partition.replicas + partition.replica_cnt},
        .in_sync_count = static_cast<size_t>(partition.isr_cnt)};
  }
}

// One lookup. It uses only librdkafka's thread-safe functions.
class LookupJob {
 public:
  LookupJob(const kafka::Client& client, LookupRequest request,
            const std::atomic<bool>& is_cancelled)
      : client_(client.get_handle()),
        is_cancelled_(is_cancelled),
        timeout_ms_(static_cast<int>(request.timeout.count())),
        max_creation_count_(request.max_creation_count),
        result_{.topics = std::move(request.topics)} {}

  LookupResult run_requests() {
    if (!std::ranges::all_of(result_.topics, &TopicQuery::may_ask_by_name)) check_topic_list();
    for (TopicQuery& query : result_.topics) {
      if (query.status == TopicStatus::missing) ask_by_name(query);
    }
    fetch_topic_configs();
    return std::move(result_);
  }

 private:
  bool can_send_request() {
    if (is_cancelled_) result_.error = RD_KAFKA_RESP_ERR__INTR;
    return result_.error == RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  // A null `topic` requests all topics. Returns null after an error.
  kafka::Metadata fetch_metadata(rd_kafka_topic_t* topic) {
    const rd_kafka_metadata_t* response = nullptr;
    if (can_send_request()) {
      result_.error =
          ::rd_kafka_metadata(client_, topic == nullptr ? 1 : 0, topic, &response, timeout_ms_);
    }
    return kafka::Metadata(response);
  }

  // Returns the properties by resource name, without those that Kafka did not return in time.
  StringMap<kafka::ResourceConfig> fetch_configs(rd_kafka_ResourceType_t type,
                                                 const std::vector<std::string>& names) {
    if (names.empty() || !can_send_request()) return {};
    auto configs =
        kafka::fetch_resource_configs(client_, type, names, config_timeout, is_cancelled_);
    if (!can_send_request() || !configs) return {};
    return std::move(*configs);
  }

  void fetch_creation_setting(const rd_kafka_metadata_t& cluster) {
    if (cluster.broker_cnt == 0 || std::exchange(has_fetched_creation_setting_, true)) return;
    const std::string broker_id = std::to_string(cluster.brokers->id);
    const std::string value = fetch_configs(RD_KAFKA_RESOURCE_BROKER,
                                            {broker_id})[broker_id]["auto.create.topics.enable"];
    if (!value.empty()) result_.creates_topics = value == "true";
  }

  void check_topic_list() {
    const kafka::Metadata cluster = fetch_metadata(nullptr);
    if (!cluster) return;
    result_.is_list_empty = cluster->topic_cnt == 0;
    std::unordered_map<std::string_view, const rd_kafka_metadata_topic_t*> listed_topics;
    for (const auto& topic : std::span(cluster->topics, cluster->topic_cnt))
      listed_topics.emplace(topic.topic, &topic);
    for (TopicQuery& query : result_.topics) {
      const auto listed = listed_topics.find(query.name);
      if (listed == listed_topics.end()) {
        fetch_creation_setting(*cluster);
      } else {
        read_partitions(*cluster, *listed->second, query);
      }
    }
  }

  // Returns whether `query` may be asked for by name, and counts that as a creation.
  bool reserve_creation(TopicQuery& query) {
    if (query.may_ask_by_name) return true;
    if (result_.creates_topics == false) return false;
    if (result_.created_names.size() >= max_creation_count_) {
      query.status = TopicStatus::over_limit;
      return false;
    }
    result_.created_names.push_back(query.name);
    return true;
  }

  void ask_by_name(TopicQuery& query) {
    if (!can_send_request() || !reserve_creation(query)) return;
    const UniqueHandle<rd_kafka_topic_t, ::rd_kafka_topic_destroy> handle(
        ::rd_kafka_topic_new(client_, query.name.c_str(), nullptr));
    if (!handle) {
      result_.error = ::rd_kafka_last_error();
      return;
    }
    const kafka::Metadata cluster = fetch_metadata(handle.get());
    if (!cluster || cluster->topic_cnt != 1) return;
    if (cluster->topics->partition_cnt > 0) {
      read_partitions(*cluster, *cluster->topics, query);
    } else if (cluster->topics->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      query.status = TopicStatus::unauthorized;
    } else {
      query.status = TopicStatus::requested;
      fetch_creation_setting(*cluster);
    }
  }

  void fetch_topic_configs() {
    std::vector<std::string> names;
    for (const TopicQuery& query : result_.topics) {
      if (query.status == TopicStatus::found) names.push_back(query.name);
    }
    auto configs = fetch_configs(RD_KAFKA_RESOURCE_TOPIC, names);
    for (TopicQuery& query : result_.topics) {
      if (const auto config = configs.find(query.name); config != configs.end()) {
        query.metadata.config = kafka::TopicConfig::parse_config(std::move(config->second));
        query.has_config = true;
      }
    }
  }

  rd_kafka_t* client_;
  const std::atomic<bool>& is_cancelled_;
  int timeout_ms_;
  size_t max_creation_count_;
  bool has_fetched_creation_setting_ = false;
  LookupResult result_;
};

}  // namespace

void TopicLookup::start_lookup(const kafka::Client& client, LookupRequest request) {
  is_cancelled_ = false;
  is_finished_ = false;
  LookupJob job(client, std::move(request), is_cancelled_);
  result_ = std::async(std::launch::async, [this, job = std::move(job)]() mutable {
    LookupResult result = job.run_requests();
    is_finished_ = true;
    wakeup_fd_.notify_waiters();
    return result;
  });
}

std::optional<LookupResult> TopicLookup::take_result() {
  if (!is_running() || !is_finished_) return std::nullopt;
  return result_.get();
}

void TopicLookup::cancel_lookup() {
  is_cancelled_ = true;
  if (is_running()) result_.wait();
}

}  // namespace runnel::kafka_put
