// Decides where a group member starts in each assigned partition, and with which checkpoint.
//
// Positions only increase: a partition that is assigned again resumes after the last record that
// this process wrote.
#pragma once

#include <set>

#include "common/delivery/ack_tracker.hpp"
#include "tools/kafka-get/group_offsets.hpp"
#include "tools/kafka-get/partition_reader.hpp"

namespace runnel::kafka_get {

class StartPolicy {
 public:
  StartPolicy(OffsetStore& store, AckTracker& ack_tracker, const ConsumerOptions& options);

  // Fetches the offsets of `partitions`, which are all those of the topics. Call it for each
  // assignment. Returns false if the coordinator is unavailable.
  bool load_offsets(PartitionOffsets partitions);

  LogRangeQuery build_query(const TopicPartition& partition) const;
  // Returns nullopt while it waits for a sink to tell whether the group has run before.
  std::optional<PartitionReader::Start> choose_start(const TopicPartition& partition,
                                                     const LogRange& range);

  void disable_start_offset() { start_offset_ = {}; }
  void record_acks(const Positions& acks);
  void record_revocation(const TopicPartition& partition, const PartitionReader& reader);

 private:
  void infer_topic_starts(const GroupOffsets& offsets);
  std::optional<TopicStart> choose_topic_start(const std::string& topic, const LogRange& range);
  std::optional<Checkpoint> start_without_offset(const TopicPartition& partition,
                                                 const LogRange& range);
  PartitionReader::Start take_over(Checkpoint checkpoint) const;

  OffsetStore& store_;
  AckTracker& ack_tracker_;
  StartOffset start_offset_;
  bool has_pattern_;
  int64_t start_time_ms_ = get_epoch_millis();
  Clock::time_point announcement_deadline_;
  PartitionOffsets partitions_;
  GroupOffsets offsets_;  // as loaded for the current assignment
  std::map<std::string, std::optional<TopicStart>> topic_starts_;
  bool is_waiting_for_sink_ = false;
  std::set<TopicPartition> previous_partitions_;  // those that this process has started
  Positions written_positions_;
  Positions acked_positions_;
};

}  // namespace runnel::kafka_get
