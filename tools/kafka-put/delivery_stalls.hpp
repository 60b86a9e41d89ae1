// Finds the topics and partitions whose records are not being delivered, and reports them with the
// cause. librdkafka retries a partition without a leader, or with too few in-sync replicas, in
// silence.
//
// The queue is sampled once a second, and scanned only if it still has an entry of the previous
// sample, so a healthy run pays nothing per record.
#pragma once

#include <map>
#include <string>

#include "common/process/stall.hpp"
#include "tools/kafka-put/topic_table.hpp"

namespace runnel::kafka_put {

// Returns the text after "waiting for". `partition` is -1 if none has been chosen.
std::string describe_stall(const Topic& topic, int32_t partition);

class DeliveryStalls {
 public:
  DeliveryStalls(StallMonitor& monitor, InFlightQueue& queue, TopicTable& topics)
      : monitor_(monitor), queue_(queue), topics_(topics) {}

  // `is_reported` is false while another report has the cause.
  void sample_queue(Clock::time_point now, bool is_reported);

  // Returns since when the oldest entry of some topic has stayed the same, or `never`.
  Clock::time_point get_stall_start() const { return stall_start_; }

 private:
  struct TopicStall {
    uint64_t oldest_sequence_number;
    Clock::time_point start_time;
    StallWatch watch;
  };

  // Returns the oldest entry of each topic that has entries of the previous sample.
  std::map<std::string, Entry*> find_stalled_entries();
  void report_stall(Entry& oldest, bool is_reported);

  StallMonitor& monitor_;
  InFlightQueue& queue_;
  TopicTable& topics_;
  Clock::time_point sample_time_;
  uint64_t sampled_sequence_number_ = 0;
  Clock::time_point stall_start_ = never;
  std::map<std::string, TopicStall> stalls_;  // by topic
};

}  // namespace runnel::kafka_put
