// Commits the checkpoints of a member's partitions. Messages wait for the commit that covers them,
// so a commit runs in the background, while the messages of the previous one are written.
#pragma once

#include "tools/kafka-get/group_offsets.hpp"
#include "tools/kafka-get/partition_set.hpp"

namespace runnel::kafka_get {

class Committer {
 public:
  Committer(StageContext& context, OffsetStore& store, PartitionSet& partitions);

  // Applies the response to a commit, and starts the next one if it is due. It never blocks.
  // `is_urgent` omits the delay that collects more messages. Returns when to call it again.
  Clock::time_point update_commits(bool is_urgent);

  // Commits all acks, and waits for the response, with a timeout. Returns whether none remain.
  bool commit_acks();

  // Call it before the partitions are cleared.
  void abandon_commit();

 private:
  bool start_commit(bool includes_acks);
  void finish_commit(Duration timeout);
  void handle_failure(const TopicPartition& key, rd_kafka_resp_err_t error);

  OffsetStore& store_;
  PartitionSet& partitions_;
  AgeGauge& commit_age_;
  StallWatch stall_;
  std::map<TopicPartition, PartitionReader::CommitState> pending_states_;
  Clock::time_point commit_time_;      // when the last commit started
  Clock::time_point ack_commit_time_;  // likewise, for one that included all acks
  TopicPartition last_partition_;
  bool has_failed_ = false;  // the last commit
};

}  // namespace runnel::kafka_get
