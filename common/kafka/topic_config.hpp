// Reads the configuration of topics and brokers. That needs the DESCRIBE_CONFIGS permission, so
// every value is optional.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/kafka/client.hpp"

namespace runnel::kafka {

using ResourceConfig = std::map<std::string, std::string>;

// Returns the properties by resource name; none for a resource that cannot be described. Returns
// nullopt after `timeout`, or once `is_cancelled` is set. Any thread may call it.
std::optional<StringMap<ResourceConfig>> fetch_resource_configs(
    rd_kafka_t* client, rd_kafka_ResourceType_t type, const std::vector<std::string>& names,
    Duration timeout, const std::atomic<bool>& is_cancelled = false);

struct TopicConfig {
  std::optional<size_t> max_batch_bytes;
  std::optional<size_t> min_in_sync_count;
  bool is_compacted = false;  // if so, each record needs a key

  static TopicConfig parse_config(ResourceConfig properties);

  // Returns nullopt if the request fails, and the default values if the broker refuses this topic.
  static std::optional<TopicConfig> query_config(Client& client, const std::string& topic);
};

}  // namespace runnel::kafka
