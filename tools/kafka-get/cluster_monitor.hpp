// A thread that refreshes the layout of the topics, and answers LogRangeQuery. It retries each
// query until the partition's leader responds, so an unavailable partition never blocks the thread
// that reads the others.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "common/base/event_fd.hpp"
#include "tools/kafka-get/cluster_metadata.hpp"
#include "tools/kafka-get/log_range.hpp"

namespace runnel::kafka_get {

class ClusterMonitor {
 public:
  using Queries = std::map<TopicPartition, LogRangeQuery>;
  using Ranges = std::map<TopicPartition, LogRange>;

  struct Update {
    std::optional<ClusterLayout> layout;
    Ranges ranges;
  };

  // Notifies `wakeup_fd` when take_update() has something new.
  ClusterMonitor(ClusterMetadata& cluster, ClusterLayout layout, const EventFd& wakeup_fd);

  // A query replaces an earlier one for its partition, whose response is then never returned.
  void submit_queries(const Queries& queries);
  Update take_update();

 private:
  struct PendingQuery {
    LogRangeQuery query;
    uint64_t sequence_number = 0;
    int64_t submit_time_ms = 0;
  };

  void run_loop(const std::stop_token& stop);
  void refresh_layout();
  bool answer_queries();
  Ranges query_ranges(const Queries& queries);
  void resolve_start_offsets(const Queries& queries, Ranges& ranges);
  void resolve_high_watermarks(const Queries& queries, Ranges& ranges);
  void resolve_compaction(const Queries& queries, Ranges& ranges);

  ClusterMetadata& cluster_;
  const EventFd& wakeup_fd_;
  ClusterLayout layout_;  // only the thread uses it
  std::mutex mutex_;
  std::condition_variable_any condition_;
  std::map<TopicPartition, PendingQuery> pending_;
  uint64_t submit_count_ = 0;
  Update update_;
  std::jthread thread_;  // last, because it uses the other members
};

}  // namespace runnel::kafka_get
