// The partitions that this process reads, with or without a group. It connects each
// PartitionReader to librdkafka, and reports those that cannot be read while the others continue.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "common/process/stage_context.hpp"
#include "tools/kafka-get/cluster_monitor.hpp"
#include "tools/kafka-get/lag_gauge.hpp"
#include "tools/kafka-get/message_writer.hpp"
#include "tools/kafka-get/partition_reader.hpp"

namespace runnel::kafka_get {

class PartitionSet {
 public:
  static constexpr size_t max_batch_size = 1024;
  // The owner calls handle_messages() at least this often, if only with no messages.
  static constexpr Duration poll_interval{500};

  // Stops all fetches, and then starts one at each of the offsets.
  using RestartFunction = std::function<void(const PartitionOffsets&)>;

  struct Partition {
    PartitionReader reader;
    StallWatch stall;
    bool has_fetcher = false;
    int64_t reported_offset = -1;  // in the LagGauge
  };

  // Adds the properties that the readers depend on to `settings`.
  static kafka::Settings add_required_settings(kafka::Settings settings);

  // Calls ClusterMetadata::wait_for_topics(). `wakeup_fd` is that of `client`.
  PartitionSet(StageContext& context, kafka::Client& client, ClusterMetadata& cluster,
               const EventFd& wakeup_fd, RestartFunction restart_fetches);

  const ClusterLayout& get_layout() const { return layout_; }
  std::map<TopicPartition, Partition>& get_partitions() { return partitions_; }

  // Says so if --topic-regex matches no topic yet. With -e that is a FatalError.
  void check_topic_count(const ConsumerOptions& options) const;

  // Does nothing if `partition` has been added already.
  void add_partition(const TopicPartition& partition, const LogRangeQuery& query,
                     PartitionReader::StartFunction get_start);
  // The caller stops the fetches.
  void clear_partitions();

  // Takes all of `messages`, which the caller has just polled. Then it serves the readers'
  // requests. Throws FatalError if no partition has ever been readable. Returns whether the layout
  // was refreshed.
  bool handle_messages(std::vector<KafkaMessage>& messages);

  // While it is suspended, nothing is fetched.
  void set_suspended(bool is_suspended);

  // Writes the messages that committed checkpoints cover, up to about `max_batch_size`, or until
  // `output` is full. `ack_tracker` may be null. Returns whether it wrote any.
  bool write_messages(MessageWriter& writer, const Output& output, AckTracker* ack_tracker);

  // These return the held messages, or those that no checkpoint covers yet, as a fraction of the
  // limit on held messages.
  double get_held_fraction() const { return measure_fraction(&PartitionReader::get_held_size); }
  double get_uncommitted_fraction() const {
    return measure_fraction(&PartitionReader::get_uncovered_size);
  }

  // Returns whether each partition has reached its end, or has a permanent error.
  bool has_reached_end() const;
  // Throws FatalError if a partition has a permanent error.
  void throw_if_failed() const;

 private:
  PartitionReader* find_reader(const rd_kafka_message_t& message);
  void handle_event(const rd_kafka_message_t& event, Clock::time_point now);
  void interrupt_readers(Clock::time_point now);
  void serve_requests(Clock::time_point now);
  void restart_fetches(PartitionOffsets offsets, Clock::time_point now);
  void report_offset(const TopicPartition& key, Partition& partition);
  void report_stalls();
  double measure_fraction(PartitionReader::Size (PartitionReader::*get_size)() const) const;

  StageContext& context_;
  kafka::Client& client_;
  RestartFunction restart_fetches_;
  ClusterLayout layout_;
  ClusterMonitor monitor_;
  LagGauge lag_gauge_;
  std::map<TopicPartition, Partition> partitions_;
  std::pair<const rd_kafka_topic_t*, int32_t> cached_key_;
  PartitionReader* cached_reader_ = nullptr;
  TopicPartition last_written_partition_;
  Clock::time_point poll_time_;
  Clock::time_point next_timer_time_;
  bool is_suspended_ = false;
  bool has_written_ = false;
};

}  // namespace runnel::kafka_get
