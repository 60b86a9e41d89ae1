// Requests for a consumer group's committed offsets, and the checkpoints in their metadata.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/kafka-get/checkpoint.hpp"
#include "tools/kafka-get/topic_partition.hpp"

namespace runnel::kafka_get {

inline constexpr Duration group_request_timeout{3000};

// An offset with neither a checkpoint nor a legacy stream comes from a reset, a mirror or another
// client, and starts a new stream.
struct GroupOffset {
  int64_t next = -1;  // the next offset to read; negative if there is none
  std::optional<Checkpoint> checkpoint;
  std::optional<StreamId> legacy_stream;
};

using GroupOffsets = std::map<TopicPartition, GroupOffset>;

// Its methods throw FatalError for an error that concerns the whole group and is permanent, such
// as a missing permission.
class OffsetStore {
 public:
  using CommitErrors = std::map<TopicPartition, rd_kafka_resp_err_t>;

  // `client` must have received metadata, which has the cluster's id.
  OffsetStore(kafka::Client& client, std::string group);

  const std::string& get_group() const { return group_; }

  // Returns the id for backlog reports, which is the same for all members that read `topics`.
  uint64_t compute_source_id(std::vector<std::string> topics) const;

  // Waits for at most `group_request_timeout`. Returns nullopt if the coordinator is unavailable.
  std::optional<GroupOffsets> fetch_offsets(const PartitionOffsets& partitions);

  // Only one commit is in progress at a time, so that none overtakes a later one. Its response
  // makes the client's wakeup descriptor readable.
  void start_commit(const std::map<TopicPartition, const Checkpoint*>& checkpoints);
  bool is_committing() const { return response_queue_ != nullptr; }
  // Returns the result for each partition, or nullopt if there is no response within `timeout`.
  std::optional<CommitErrors> finish_commit(Duration timeout);
  void abandon_commit() { response_queue_.reset(); }

 private:
  uint64_t compute_log_id(const TopicPartition& partition) const;
  void throw_if_permanent(std::string_view operation, rd_kafka_resp_err_t error) const;

  kafka::Client& client_;
  std::string group_;
  uint64_t group_id_ = 0;  // the checksum of the cluster's id and `group_`
  kafka::Queue response_queue_;
  CommitErrors commit_errors_;  // of the commit in progress, as far as they are known
};

}  // namespace runnel::kafka_get
