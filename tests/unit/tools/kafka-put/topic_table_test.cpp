#include "tools/kafka-put/topic_table.hpp"

#include <deque>

#include "tests/support/unit_test.hpp"
#include "tools/kafka-put/client_recovery.hpp"
#include "tools/kafka-put/delivery_stalls.hpp"
#include "tools/kafka-put/sticky_partitioner.hpp"

namespace runnel::test {
namespace {

using namespace std::chrono_literals;
using kafka_put::Topic;
using kafka_put::TopicStatus;
using kafka_put::TopicTable;

struct TopicScenario {
  explicit TopicScenario(bool is_dynamic)
      : table({.is_dynamic = is_dynamic, .max_new_topics = 1, .propagation_time = 30s}) {}

  Topic& hold_record(std::string_view name) {
    entries.push_back({.sequence_number = entries.size(), .topic = table.find_or_add_topic(name)});
    table.hold_entry(entries.back());
    return *entries.back().topic;
  }

  // Answers a lookup after `delay`, and returns whether a topic was given up.
  bool answer_lookup(TopicStatus status, Duration delay) {
    conditions.now += delay;
    kafka_put::LookupResult result{.topics = table.build_lookup(entries.size(), conditions)
                                                 .value_or(kafka_put::LookupRequest())
                                                 .topics,
                                   .creates_topics = creates_topics};
    REQUIRE_FALSE(result.topics.empty());
    for (auto& query : result.topics) query.status = status;
    return !table.apply_lookup(result, conditions).empty();
  }

  void fail_round(Topic& topic, rd_kafka_resp_err_t error) {
    for (auto* entry : topic.retry_queue.take_held_entries(UINT64_MAX))
      table.record_failure(*entry, error);
    TopicTable::finish_round(topic, conditions.now);
  }

  TopicTable table;
  TopicTable::Conditions conditions{.now = Clock::time_point(1h)};
  std::optional<bool> creates_topics = false;
  std::deque<kafka_put::Entry> entries;
};

}  // namespace

TEST_CASE("a missing topic is given up after a second, unless the broker is creating it") {
  TopicScenario scenario(true);
  scenario.hold_record("t");
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::missing, 0s));
  CHECK(scenario.answer_lookup(TopicStatus::missing, 1s));
  scenario.creates_topics = true;
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::requested, 28s));
  CHECK(scenario.answer_lookup(TopicStatus::requested, 1s));
}

TEST_CASE("a known topic that is reported as unknown gets the whole propagation time") {
  TopicScenario scenario(true);
  Topic& topic = scenario.hold_record("t");
  scenario.answer_lookup(TopicStatus::found, 0s);
  scenario.table.record_delivery(topic, scenario.conditions.now);
  scenario.fail_round(topic, RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
  scenario.conditions.is_blocked = true;
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::requested, 1h));
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::requested, 29s));
  CHECK(scenario.answer_lookup(TopicStatus::requested, 1s));
}

TEST_CASE("a refresh that gets no configuration keeps the previous one") {
  TopicScenario scenario(false);
  const Topic& topic = scenario.hold_record("t");
  kafka_put::TopicQuery query{.name = "t", .status = TopicStatus::found, .has_config = true};
  query.metadata.config.min_in_sync_count = 2;
  scenario.table.apply_lookup({.topics = {query}}, scenario.conditions);
  scenario.table.apply_lookup({.topics = {{.name = "t", .status = TopicStatus::found}}},
                              scenario.conditions);
  CHECK(topic.metadata.config.min_in_sync_count == 2);
}

TEST_CASE("an unauthorized constant topic is retried only if the source can wait") {
  TopicScenario scenario(false);
  scenario.hold_record("t");
  CHECK(scenario.answer_lookup(TopicStatus::unauthorized, 0s));
  scenario.conditions.can_wait = true;
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::unauthorized, 1h));
}

TEST_CASE("a full queue does not reject the records of a user who may lack every permission") {
  TopicScenario scenario(true);
  scenario.hold_record("t");
  scenario.conditions.can_wait = scenario.conditions.is_blocked = true;
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::unauthorized, 0s));
  CHECK_FALSE(scenario.answer_lookup(TopicStatus::unauthorized, 1h));
}

TEST_CASE("a topic that loses its permission is quarantined only when it blocks one that works") {
  TopicScenario scenario(true);
  Topic& revoked = scenario.hold_record("revoked");
  Topic& other = scenario.hold_record("other");
  scenario.table.record_delivery(revoked, scenario.conditions.now);
  scenario.fail_round(revoked, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  scenario.conditions = {.now = scenario.conditions.now + 1h, .can_wait = true, .is_blocked = true};
  CHECK_FALSE(scenario.table.should_give_up(revoked, scenario.conditions));
  scenario.table.record_delivery(other, scenario.conditions.now);
  CHECK(scenario.table.should_give_up(revoked, scenario.conditions));
  scenario.conditions.is_blocked = false;
  CHECK_FALSE(scenario.table.should_give_up(revoked, scenario.conditions));
}

TEST_CASE("the names of missing topics are evicted") {
  TopicScenario scenario(true);
  scenario.hold_record("t").retry_queue.take_held_entries(UINT64_MAX);
  CHECK(scenario.table.collect_waiting_topics().empty());
  CHECK(scenario.table.get_topics().empty());
}

TEST_CASE("a stalled partition is described by its replicas, and skipped without a key") {
  const Topic topic{.name = "t",
                    .status = TopicStatus::found,
                    .metadata = {.partitions = {{"broker 1 at h:1", {1}, 1}, {"", {2, 3}, 0}}}};
  CHECK(describe_stall(topic, -1) ==
        "topic t partition 1; it has no leader; start one of its brokers: 2, 3");
  CHECK(describe_stall(topic, 0).ends_with("its leader is broker 1 at h:1"));
  CHECK(kafka_put::skip_stalled_partitions(5, 3, {2, 0}) == 7);
  CHECK(kafka_put::skip_stalled_partitions(5, 2, {0, 1}) == 5);
}

TEST_CASE("a failed client is replaced at intervals until one survives") {
  MetricRegistry metrics;
  StallMonitor monitor(metrics);
  kafka_put::ClientRecovery recovery(monitor);
  const kafka::ClientError error{kafka::ClientError::Cause::access, "refused", true};
  const Clock::time_point start(1h);
  CHECK(recovery.should_restart(error, start));
  CHECK_FALSE(recovery.should_restart(error, start + 1s));
  CHECK(recovery.should_restart(error, start + 2s));
  recovery.should_restart(std::nullopt, start + 6s);
  CHECK(recovery.get_error().has_value());
  recovery.should_restart(std::nullopt, start + 7s);
  CHECK_FALSE(recovery.get_error().has_value());
}

}  // namespace runnel::test
