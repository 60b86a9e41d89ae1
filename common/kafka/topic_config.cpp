#include "common/kafka/topic_config.hpp"

#include <span>

namespace runnel::kafka {
namespace {

using ConfigResource = UniqueHandle<rd_kafka_ConfigResource_t, ::rd_kafka_ConfigResource_destroy>;

constexpr Duration config_query_timeout = std::chrono::seconds(2);
constexpr int cancellation_check_interval_ms = 100;

ResourceConfig read_resource_config(const rd_kafka_ConfigResource_t* resource) {
  ResourceConfig properties;
  size_t count = 0;
  const auto** entries = ::rd_kafka_ConfigResource_configs(resource, &count);
  for (const auto* entry : std::span(entries, count)) {
    if (const char* const value = ::rd_kafka_ConfigEntry_value(entry))
      properties.emplace(::rd_kafka_ConfigEntry_name(entry), value);
  }
  return properties;
}

}  // namespace

std::optional<StringMap<ResourceConfig>> fetch_resource_configs(
    rd_kafka_t* client, rd_kafka_ResourceType_t type, const std::vector<std::string>& names,
    Duration timeout, const std::atomic<bool>& is_cancelled) {
  std::vector<ConfigResource> resources;
  std::vector<rd_kafka_ConfigResource_t*> pointers;
  for (const std::string& name : names) {
    resources.emplace_back(::rd_kafka_ConfigResource_new(type, name.c_str()));
    pointers.push_back(resources.back().get());
  }
  const Queue queue(::rd_kafka_queue_new(client));
  ::rd_kafka_DescribeConfigs(client, pointers.data(), pointers.size(), nullptr, queue.get());
  UniqueHandle<rd_kafka_event_t, ::rd_kafka_event_destroy> response;
  for (const auto deadline = Clock::now() + timeout; !response;) {
    if (is_cancelled || Clock::now() >= deadline) return std::nullopt;
    response.reset(::rd_kafka_queue_poll(queue.get(), cancellation_check_interval_ms));
  }
  StringMap<ResourceConfig> configs;
  if (::rd_kafka_event_error(response.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return configs;
  size_t count = 0;
  const auto** described = ::rd_kafka_DescribeConfigs_result_resources(
      ::rd_kafka_event_DescribeConfigs_result(response.get()), &count);
  for (const auto* resource : std::span(described, count))
    configs.emplace(::rd_kafka_ConfigResource_name(resource), read_resource_config(resource));
  return configs;
}

TopicConfig TopicConfig::parse_config(ResourceConfig properties) {
  return {.max_batch_bytes = parse_integer<size_t>(properties["max.message.bytes"]),
          .min_in_sync_count = parse_integer<size_t>(properties["min.insync.replicas"]),
          .is_compacted = properties["cleanup.policy"].find("compact") != std::string::npos};
}

std::optional<TopicConfig> TopicConfig::query_config(Client& client, const std::string& topic) {
  auto configs = fetch_resource_configs(client.get_handle(), RD_KAFKA_RESOURCE_TOPIC, {topic},
                                        config_query_timeout);
  if (!configs || !configs->contains(topic)) return std::nullopt;
  return parse_config(std::move((*configs)[topic]));
}

}  // namespace runnel::kafka
