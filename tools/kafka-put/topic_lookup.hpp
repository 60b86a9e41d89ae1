// Finds out which topics exist, creates those that it may, and fetches their metadata. The requests
// block, so they run on a thread of their own, and the topics that are known keep flowing.
//
// Asking for a topic by name makes a broker with auto.create.topics.enable create it. Names that
// come from records are therefore checked against the list of all topics.
#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "common/kafka/topic_config.hpp"

namespace runnel::kafka_put {

struct PartitionMetadata {
  std::string leader;  // "broker 2 at HOST:PORT", or empty if there is none
  std::vector<int32_t> replicas;
  size_t in_sync_count = 0;
};

struct TopicMetadata {
  std::vector<PartitionMetadata> partitions;
  // With it the producer keeps an invalid record out of shared batches, which preserves the order
  // of the others.
  kafka::TopicConfig config;
};

enum class TopicStatus {
  found,
  missing,       // not listed, which is also the case if the user may not describe it
  requested,     // missing, but it was asked for by name, so the broker may be creating it
  unauthorized,  // it was asked for by name, and the broker refused
  over_limit,    // missing, and not asked for, because of LookupRequest::max_creation_count
};

struct TopicQuery {
  std::string name;
  bool may_ask_by_name = false;  // without counting as a creation
  TopicStatus status = TopicStatus::missing;
  TopicMetadata metadata;
  bool has_config = false;  // if not, `metadata.config` has the default values
};

struct LookupRequest {
  std::vector<TopicQuery> topics;
  size_t max_creation_count = 0;
  Duration timeout{};  // of each request to Kafka
};

struct LookupResult {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;  // if set, `topics` is incomplete
  std::vector<TopicQuery> topics;
  std::vector<std::string> created_names;  // those that count towards `max_creation_count`
  std::optional<bool> creates_topics;      // auto.create.topics.enable, if it could be read
  bool is_list_empty = false;
};

class TopicLookup {
 public:
  // `wakeup_fd` is notified when a result is ready.
  explicit TopicLookup(const EventFd& wakeup_fd) : wakeup_fd_(wakeup_fd) {}
  TopicLookup(const TopicLookup&) = delete;
  ~TopicLookup() { cancel_lookup(); }

  bool is_running() const { return result_.valid(); }

  // Requires !is_running(). `client` must exist until take_result() or cancel_lookup().
  void start_lookup(const kafka::Client& client, LookupRequest request);
  std::optional<LookupResult> take_result();

  // Waits for the current request to Kafka. The result then has an error.
  void cancel_lookup();

 private:
  const EventFd& wakeup_fd_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> is_finished_ = false;
  std::future<LookupResult> result_;
};

}  // namespace runnel::kafka_put
