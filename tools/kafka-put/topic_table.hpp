// The state of each topic in use, and the policy for one that cannot be written.
//
// A record is sent only to a topic that a lookup has found. A topic is declared missing only by a
// lookup that started after its records had arrived, and only after a grace period, because a
// broker that is starting, or has not yet learnt of a new topic, also answers "unknown topic".
//
// With a constant topic, giving up ends the run. With a template it quarantines the topic's
// records, so that the other topics keep flowing.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/kafka-put/retry_queue.hpp"
#include "tools/kafka-put/topic_lookup.hpp"

namespace runnel::kafka_put {

struct Topic {
  std::string name;
  rd_kafka_topic_t* handle = nullptr;  // of the current client
  TopicStatus status = TopicStatus::missing;
  TopicMetadata metadata;
  RetryQueue retry_queue;
  size_t in_flight_count = 0;
  std::set<int32_t> stalled_partitions;
  bool was_found = false;
  bool was_asked_by_name = false;
  bool needs_refresh = false;  // its metadata is needed for a stall report
  Clock::time_point missing_since = never;
  Clock::time_point next_send_time;
  std::optional<Clock::time_point> delivery_time;
  // The broker's refusal, such as a missing permission. The next delivery clears it.
  rd_kafka_resp_err_t refusal = RD_KAFKA_RESP_ERR_NO_ERROR;
  Clock::time_point refusal_time;

  bool accepts_new_entries() const { return status == TopicStatus::found && retry_queue.empty(); }

  // Returns why the topic cannot be written and the fix, or "" if no cause is known.
  std::string describe_problem() const;
};

class TopicTable {
 public:
  struct Options {
    bool is_dynamic = false;  // the names come from records
    size_t max_new_topics = 0;
    Duration propagation_time{};  // topic.metadata.propagation.max.ms
  };

  struct Conditions {
    Clock::time_point now;
    bool can_wait = false;    // see Producer::can_wait()
    bool is_blocked = false;  // the queue is full, or the input has ended
  };

  // The held entries of `topic` below `end_sequence_number` will not be delivered.
  struct Rejection {
    Topic* topic;
    uint64_t end_sequence_number;
  };

  // Each topic that was found costs memory until exit.
  static constexpr size_t max_found_topics = 10'000;

  static constexpr Duration min_lookup_timeout = std::chrono::seconds(1);

  explicit TopicTable(const Options& options) : options_(options) {}

  // Returns null for an invalid name, or for a new one if `max_found_topics` are in use.
  Topic* find_or_add_topic(std::string_view name) {
    return cached_topic_ != nullptr && cached_topic_->name == name ? cached_topic_
                                                                   : find_or_add_uncached(name);
  }

  void hold_entry(Entry& entry);
  void record_failure(Entry& entry, rd_kafka_resp_err_t error);
  void record_delivery(Topic& topic, Clock::time_point now) {
    topic.delivery_time = now;
    topic.refusal = RD_KAFKA_RESP_ERR_NO_ERROR;
    has_delivered_ = true;
  }
  bool has_delivered() const { return has_delivered_; }

  // Returns the topics that have held or failed entries, and evicts the missing ones that have
  // none.
  std::vector<Topic*> collect_waiting_topics();
  StringMap<std::unique_ptr<Topic>>& get_topics() { return topics_; }

  // Applies the failures of `topic`, which has nothing in flight. Returns as RetryQueue does.
  static std::optional<RetryQueue::Failure> finish_round(Topic& topic, Clock::time_point now);
  bool should_give_up(const Topic& topic, const Conditions& conditions) const;

  void request_refresh(Topic& topic);
  // Returns nullopt if no lookup is due. `next_sequence_number` is that of the InFlightQueue.
  std::optional<LookupRequest> build_lookup(uint64_t next_sequence_number,
                                            const Conditions& conditions);
  std::vector<Rejection> apply_lookup(LookupResult result, const Conditions& conditions);
  bool has_lookup_failed() const { return has_lookup_failed_; }

 private:
  Topic* find_or_add_uncached(std::string_view name);
  void update_topic(Topic& topic, TopicQuery& query, Clock::time_point now);
  Duration get_grace_period(const Topic& topic, const Conditions& conditions) const;
  bool should_reject_missing(const Topic& topic, const Conditions& conditions) const;
  bool may_lack_all_permissions(const Conditions& conditions) const;

  Options options_;
  StringMap<std::unique_ptr<Topic>> topics_;
  Topic* cached_topic_ = nullptr;
  std::set<Topic*> waiting_topics_;
  size_t found_count_ = 0;
  size_t created_count_ = 0;
  bool has_delivered_ = false;
  bool has_lookup_failed_ = false;
  std::optional<bool> broker_creates_topics_;
  uint64_t lookup_end_sequence_number_ = 0;
  Clock::time_point lookup_start_time_;
  Clock::time_point next_lookup_time_;
  Duration lookup_timeout_ = min_lookup_timeout;
};

}  // namespace runnel::kafka_put
