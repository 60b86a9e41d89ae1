// Blocking requests for the partitions of the topics and their offsets. Each leader gets a request
// of its own, so a partition that is unavailable does not fail the others.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/process/shutdown.hpp"
#include "common/regex/regex.hpp"
#include "tools/kafka-get/topic_partition.hpp"
#include "tools/kafka-get/topic_selection.hpp"

namespace runnel::kafka_get {

// Unwinds to run_consumer(), which exits successfully.
struct ShutdownRequested : Error {
  ShutdownRequested() : Error(ExitCode::ok, "stopped while waiting for Kafka") {}
};

struct TopicLayout {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::vector<int32_t> leader_ids;  // by partition; -1 for a partition with no leader
};

// A topic that only a pattern selects is in it only while it exists.
struct ClusterLayout {
  std::map<std::string, TopicLayout> topics;

  // Returns all partitions, each with `offset`.
  PartitionOffsets list_partitions(int64_t offset) const;
  // Returns -1 if `partition` has no leader or does not exist.
  int32_t get_leader_id(const TopicPartition& partition) const;
  // Returns why `partition` is unavailable, or "" if it has a leader or its topic is not in the
  // layout.
  std::string describe_outage(const TopicPartition& partition) const;
};

// Any thread may call it, except for wait_for_topics().
class ClusterMetadata {
 public:
  // `settings` are those of `client`.
  ClusterMetadata(kafka::Client& client, kafka::Settings settings, const TopicSelection& topics);

  // Retries for as long as an outage lasts. Throws ShutdownRequested if a shutdown is requested
  // meanwhile, and FatalError for a permanent error, such as an unknown topic.
  ClusterLayout wait_for_topics(const ShutdownToken& shutdown);

  // Returns nullopt if the request fails.
  std::optional<ClusterLayout> query_layout(Duration timeout);

  // Each value of `targets` is an epoch time, RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. The
  // end is the last stable offset, unless isolation.level is read_uncommitted. The result has -1
  // for a time after the last record, and omits a partition whose leader does not respond.
  PartitionOffsets query_offsets(const ClusterLayout& layout, const PartitionOffsets& targets,
                                 Duration timeout);

  struct HighWatermarks {
    ClusterLayout layout;
    PartitionOffsets offsets;  // omits a partition whose leader does not respond
  };

  // Returns the ends of `partitions`, or of all partitions if that is null, including the records
  // behind an open transaction. Returns nullopt if no broker responds.
  std::optional<HighWatermarks> query_high_watermarks(const PartitionOffsets* partitions,
                                                      Duration timeout);

  // Returns nullopt if the request times out.
  std::optional<bool> query_compaction(const std::string& topic);

 private:
  ClusterLayout request_layout(kafka::Client& client, Duration timeout, bool& has_response);
  bool matches_pattern(std::string_view topic);
  kafka::Client* get_uncommitted_client();

  kafka::Client& client_;
  kafka::Settings settings_;
  std::vector<std::string> topics_;
  std::mutex mutex_;  // guards the members below
  std::optional<Regex> pattern_;
  // The isolation level applies to a whole client. This one is created at its first use.
  std::optional<kafka::Client> uncommitted_client_;
};

}  // namespace runnel::kafka_get
