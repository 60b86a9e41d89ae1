#include "tools/kafka-put/topic_table.hpp"

namespace runnel::kafka_put {
namespace {

using namespace std::chrono_literals;

constexpr Duration lookup_interval = 250ms;
constexpr Duration max_lookup_timeout = 16s;
constexpr Duration resend_delay = 500ms;
// For a topic that someone else has just created.
constexpr Duration min_grace_period = 1s;
// For a topic that the broker may or may not be creating.
constexpr Duration uncertain_grace_period = 5s;
// The time in which a refusal that concerns all topics reaches the others too.
constexpr Duration refusal_spread_time = 2s;

bool is_unknown_topic_error(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

// Returns whether `error` says nothing about the topic or the record.
bool is_transient_error(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__RETRY:
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
      return true;
    default:
      return kafka::is_outage_error(error);
  }
}

std::string_view get_refusal_hint(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return "; grant this user WRITE on the topic, and create it if it does not exist";
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
      return "; its message format is too old for idempotence, so use -X enable.idempotence=false";
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return "; check the clock of this machine";
    default:
      return "";
  }
}

std::string describe_refusal(rd_kafka_resp_err_t error) {
  return fmt::format("{}{}", ::rd_kafka_err2str(error), get_refusal_hint(error));
}

}  // namespace

std::string Topic::describe_problem() const {
  if (refusal != RD_KAFKA_RESP_ERR_NO_ERROR) return describe_refusal(refusal);
  if (status == TopicStatus::found || missing_since == never) return "";
  if (status == TopicStatus::unauthorized)
    return describe_refusal(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  if (status == TopicStatus::over_limit)
    return "Unknown topic, and --max-new-topics is reached; create it, or raise that limit";
  return "Unknown topic; create it, or if it exists, grant this user WRITE on it";
}

Topic* TopicTable::find_or_add_uncached(std::string_view name) {
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    if (found_count_ >= max_found_topics || !kafka::is_topic_name(name)) return nullptr;
    found = topics_.emplace(name, std::make_unique<Topic>(Topic{.name = std::string(name)})).first;
  }
  cached_topic_ = found->second.get();
  return cached_topic_;
}

void TopicTable::hold_entry(Entry& entry) {
  if (entry.topic->retry_queue.empty()) waiting_topics_.insert(entry.topic);
  entry.topic->retry_queue.hold_entry(entry);
}

void TopicTable::record_failure(Entry& entry, rd_kafka_resp_err_t error) {
  waiting_topics_.insert(entry.topic);
  entry.topic->retry_queue.add_failure(entry, error);
}

std::vector<Topic*> TopicTable::collect_waiting_topics() {
  std::erase_if(waiting_topics_, [&](const Topic* topic) {
    if (!topic->retry_queue.empty() || topic->needs_refresh) return false;
    if (!topic->was_found && !topic->was_asked_by_name) {
      cached_topic_ = nullptr;
      topics_.erase(topics_.find(topic->name));
    }
    return true;
  });
  return {waiting_topics_.begin(), waiting_topics_.end()};
}

std::optional<RetryQueue::Failure> TopicTable::finish_round(Topic& topic, Clock::time_point now) {
  bool is_unknown = false;
  bool is_refused = false;
  for (const auto& [entry, error] : topic.retry_queue.get_failures()) {
    if (is_batch_error(error) || error == RD_KAFKA_RESP_ERR__PURGE_QUEUE) continue;
    topic.next_send_time = now + resend_delay;
    if (is_unknown_topic_error(error)) {
      is_unknown = true;
    } else if (!is_transient_error(error)) {
      is_refused = true;
      if (std::exchange(topic.refusal, error) == RD_KAFKA_RESP_ERR_NO_ERROR)
        topic.refusal_time = now;
    }
  }
  // After a refusal, librdkafka fails the other queued messages as "unknown partition".
  if (is_unknown && !is_refused) {
    topic.status = TopicStatus::missing;
    topic.refusal = RD_KAFKA_RESP_ERR_NO_ERROR;
  }
  return topic.retry_queue.finish_round();
}

// Until a record has been delivered, a refusal may concern the user, not the topic. An operator can
// fix that, so the records wait, and the source waits too once the queue is full.
bool TopicTable::may_lack_all_permissions(const Conditions& conditions) const {
  return conditions.can_wait && !has_delivered_;
}

bool TopicTable::should_give_up(const Topic& topic, const Conditions& conditions) const {
  if (topic.refusal == RD_KAFKA_RESP_ERR_NO_ERROR) return false;
  if (!options_.is_dynamic) return !conditions.can_wait;
  if (!topic.delivery_time) return !may_lack_all_permissions(conditions);
  // A topic that has worked is retried until its records would block a topic that still works.
  return conditions.is_blocked && conditions.now >= topic.refusal_time + refusal_spread_time &&
         std::ranges::any_of(topics_, [&](const auto& other) {
           return other.second->refusal == RD_KAFKA_RESP_ERR_NO_ERROR &&
                  other.second->delivery_time >= topic.refusal_time;
         });
}

void TopicTable::request_refresh(Topic& topic) {
  topic.needs_refresh = true;
  waiting_topics_.insert(&topic);
}

std::optional<LookupRequest> TopicTable::build_lookup(uint64_t next_sequence_number,
                                                      const Conditions& conditions) {
  LookupRequest request{.max_creation_count = options_.max_new_topics - created_count_,
                        .timeout = lookup_timeout_};
  bool has_new_topic = false;
  for (const Topic* topic : waiting_topics_) {
    const bool is_missing = topic->status != TopicStatus::found && !topic->retry_queue.empty();
    if (!is_missing && !topic->needs_refresh) continue;
    has_new_topic |= is_missing && topic->missing_since == never;
    request.topics.push_back(
        {.name = topic->name,
         .may_ask_by_name = !options_.is_dynamic || topic->was_found || topic->was_asked_by_name});
  }
  const bool is_urgent = has_new_topic && conditions.is_blocked && !has_lookup_failed_;
  if (request.topics.empty() || (conditions.now < next_lookup_time_ && !is_urgent))
    return std::nullopt;
  lookup_end_sequence_number_ = next_sequence_number;
  lookup_start_time_ = conditions.now;
  return request;
}

void TopicTable::update_topic(Topic& topic, TopicQuery& query, Clock::time_point now) {
  if (query.status != TopicStatus::found) {
    if (topic.status == TopicStatus::found) return;  // a refresh; only a failed write counts
    topic.status = query.status;
    topic.missing_since = std::min(topic.missing_since, now);
    return;
  }
  if (!std::exchange(topic.was_found, true)) ++found_count_;
  topic.status = TopicStatus::found;
  topic.missing_since = never;
  topic.metadata.partitions = std::move(query.metadata.partitions);
  // The request for the configuration times out if it was sent to a broker that has just failed.
  if (query.has_config) topic.metadata.config = query.metadata.config;
}

Duration TopicTable::get_grace_period(const Topic& topic, const Conditions& conditions) const {
  if (topic.was_found) return options_.propagation_time;
  if (topic.status == TopicStatus::requested && broker_creates_topics_ != false) {
    return broker_creates_topics_ ? options_.propagation_time
                                  : std::min(uncertain_grace_period, options_.propagation_time);
  }
  // A stream of new names must not slow down the topics that work.
  return conditions.is_blocked && has_delivered_ ? Duration::zero() : min_grace_period;
}

bool TopicTable::should_reject_missing(const Topic& topic, const Conditions& conditions) const {
  if (topic.status == TopicStatus::found) return false;
  const bool is_unauthorized = topic.status == TopicStatus::unauthorized;
  if (options_.is_dynamic) {
    const bool may_be_hidden =
        is_unauthorized || (!broker_creates_topics_.has_value() && !conditions.is_blocked);
    if (may_be_hidden && may_lack_all_permissions(conditions)) return false;
  } else if (is_unauthorized || topic.was_found) {
    if (conditions.can_wait) return false;
    if (is_unauthorized) return true;
  }
  const Duration grace_period = get_grace_period(topic, conditions);
  return grace_period == Duration::zero() ||
         lookup_start_time_ >= topic.missing_since + grace_period;
}

std::vector<TopicTable::Rejection> TopicTable::apply_lookup(LookupResult result,
                                                            const Conditions& conditions) {
  next_lookup_time_ = conditions.now + lookup_interval;
  created_count_ += result.created_names.size();
  for (const std::string& name : result.created_names) {
    if (const auto found = topics_.find(name); found != topics_.end())
      found->second->was_asked_by_name = true;
  }
  has_lookup_failed_ = result.error != RD_KAFKA_RESP_ERR_NO_ERROR;
  // The topic list of a large cluster takes longer.
  if (result.error == RD_KAFKA_RESP_ERR__TIMED_OUT)
    lookup_timeout_ = std::min(lookup_timeout_ + min_lookup_timeout, max_lookup_timeout);
  if (has_lookup_failed_) return {};
  lookup_timeout_ = min_lookup_timeout;
  if (result.creates_topics) broker_creates_topics_ = result.creates_topics;
  std::vector<Rejection> rejections;
  for (TopicQuery& query : result.topics) {
    const auto found = topics_.find(query.name);
    if (found == topics_.end()) continue;
    Topic& topic = *found->second;
    topic.needs_refresh = false;
    update_topic(topic, query, conditions.now);
    if (should_reject_missing(topic, conditions))
      rejections.push_back({&topic, lookup_end_sequence_number_});
  }
  return rejections;
}

}  // namespace runnel::kafka_put
