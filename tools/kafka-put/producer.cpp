#include "tools/kafka-put/producer.hpp"

#include <algorithm>

#include "common/base/filesystem.hpp"
#include "common/log/log.hpp"
#include "tools/kafka-put/producer_settings.hpp"

namespace runnel::kafka_put {
namespace {

using namespace std::chrono_literals;

constexpr size_t min_scattered_partition_count = 100;
constexpr Duration retry_check_interval = 100ms;
// How long a client that still works may take to finish its requests before it is replaced.
constexpr Duration drain_timeout = 5s;
// `docker stop` kills after 10 s. At a stop, records that no source can replay are therefore saved
// once delivery has stalled for `max_stall_at_stop`, but no sooner than `min_wait_at_stop`.
constexpr Duration max_stall_at_stop = 4s;
constexpr Duration min_wait_at_stop = 2s;

TopicTable::Options build_topic_options(const ProducerOptions& options, bool is_dynamic,
                                        const kafka::Settings& settings) {
  const auto propagation_ms =
      kafka::find_integer_setting(settings, "topic.metadata.propagation.max.ms");
  return {.is_dynamic = is_dynamic,
          .max_new_topics = options.max_new_topics,
          .propagation_time = propagation_ms ? Duration(*propagation_ms) : 30s};
}

}  // namespace

Producer::Producer(StageContext& context, const ProducerOptions& options)
    : context_(context),
      options_(options),
      settings_(build_producer_settings(options.client)),
      message_builder_(options.message),
      rejects_file_(context, options.rejects_path ? std::filesystem::path(*options.rejects_path)
                                                  : get_state_directory() / "kafka-rejects.jsonl"),
      delivery_age_(context.metrics.register_age_gauge(last_commit_age)),
      topics_(build_topic_options(options, message_builder_.has_dynamic_topic(), settings_)),
      can_raise_message_size_(!kafka::find_setting(settings_, {"message.max.bytes"})) {
  poller_.watch_shutdown(context.shutdown);
  delivery_age_.reset_age();
  create_client();
}

// --- The client ---

void Producer::create_client() {
  kafka::Settings settings = settings_;
  settings.insert(settings.end(), credentials_.begin(), credentials_.end());
  client_ = std::make_unique<kafka::Client>(
      RD_KAFKA_PRODUCER, settings,
      kafka::Client::Callbacks{
          .delivery_callback = [this](const auto& message) { handle_delivery_report(message); },
          .partitioner = has_partitioner_setting(settings_) ? nullptr : choose_partition},
      wakeup_fd_);
  client_->report_stalls_to(context_.stalls);
  for (auto& [name, topic] : topics_.get_topics()) topic->handle = nullptr;
  batch_size_ = parse_integer<size_t>(client_->get_setting("batch.size")).value_or(0);
  message_timeout_ =
      Duration(parse_integer<int>(client_->get_setting("message.timeout.ms")).value_or(0));
}

// A purge produces a delivery report for each purged message. The client must not send afterwards:
// it would reuse the sequence numbers of messages that Kafka may have stored.
void Producer::purge_client() {
  while (in_flight_count_ > 0) {
    ::rd_kafka_purge(client_->get_handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    ::rd_kafka_flush(client_->get_handle(), 10);
  }
}

void Producer::restart_client() {
  // A message that is purged in flight is sent again, and may be duplicated.
  for (const auto deadline = Clock::now() + drain_timeout;
       in_flight_count_ > 0 && !client_->get_error() && !context_.shutdown.is_requested() &&
       Clock::now() < deadline;) {
    ::rd_kafka_flush(client_->get_handle(), 100);
  }
  purge_client();
  lookup_.cancel_lookup();
  try {
    if (client_->get_error()) credentials_ = options_.client.reload_credentials();
    create_client();
    needs_restart_ = false;
  } catch (const Error& error) {
    // A file of properties or a certificate may be in the middle of being replaced.
    log::write_rate_limited("reload", "cannot replace the Kafka client: {}; retrying",
                            error.what());
    credentials_.clear();
    needs_restart_ = true;
    next_restart_time_ = Clock::now() + ClientRecovery::restart_interval;
    replacement_watch_.begin_wait(fmt::format("valid Kafka properties; {}", error.what()));
  }
  if (!needs_restart_) replacement_watch_.end_wait();
}

void Producer::handle_client_error() {
  using Cause = kafka::ClientError::Cause;
  const std::optional<kafka::ClientError>& error = client_->get_error();
  // Only a record shows whether its source can wait.
  const bool is_unfixable =
      error && !topics_.has_delivered() &&
      (error->cause == Cause::configuration ||
       (error->cause == Cause::access && !has_cursors_ && queue_.has_pending_entries()));
  if (is_unfixable) {
    fatal_error_ = error->to_exception();
  } else if (recovery_.should_restart(error, now_)) {
    needs_restart_ = true;
  }
}

// A record that is larger than batch.size is sent alone, so its rejection affects no other record.
void Producer::reduce_batch_size(size_t size) {
  if (size >= batch_size_) return;
  log::debug("reducing batch.size to {}", format_size(size));
  batch_size_ = std::max<size_t>(size, 1);
  settings_.emplace_back("batch.size", std::to_string(batch_size_));
  needs_restart_ = true;
}

// --- Records ---

void Producer::add_record(Record& record) {
  if (is_full()) [[unlikely]] {
    while (should_wait_for_capacity()) wait_for_progress();
  }
  const StreamPosition position = ack_sender_.track_record(record);
  has_cursors_ |= position.stream != nullptr;
  record.set_cursor("");
  Entry& entry = queue_.add_record(record);
  entry.position = position;
  entry.sticky_batch = partitioner_.assign_batch(entry.get_size(), batch_size_);
  if (fatal_error_) return reject_entry(entry, "not delivered");

  const auto [name, expansion_error] = message_builder_.expand_topic(record);
  if (!expansion_error.empty()) return reject_entry(entry, expansion_error);
  entry.topic = topics_.find_or_add_topic(name);
  if (entry.topic == nullptr) {
    return reject_entry(entry, kafka::is_topic_name(name) ? "too many topics are in use"
                                                          : "its topic is not a valid name");
  }
  if (!entry.topic->accepts_new_entries() || !try_send_entry(record, entry))
    topics_.hold_entry(entry);
}

// Returns false if `entry` has to be held, and sent again later.
bool Producer::try_send_entry(Record& record, Entry& entry) {
  if (needs_restart_) return false;
  Topic& topic = *entry.topic;
  const auto key = message_builder_.resolve_key(record);
  if (!key && topic.metadata.config.is_compacted) {
    reject_entry(entry, "a compacted topic needs a key");
    return true;
  }
  if (key && topic.metadata.partitions.size() >= min_scattered_partition_count)
    queue_.enable_scattered_mode();
  if (topic.handle == nullptr) topic.handle = client_->get_topic_handle(topic.name);
  if (!topic.stalled_partitions.empty()) {
    entry.sticky_batch = skip_stalled_partitions(
        entry.sticky_batch, topic.metadata.partitions.size(), topic.stalled_partitions);
  }
  entry.is_marked = record.is_marked();
  const rd_kafka_resp_err_t error =
      message_builder_.produce_message(*client_, topic.handle, key, record, &entry);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return handle_send_error(entry, error);
  ++in_flight_count_;
  ++topic.in_flight_count;
  return true;
}

bool Producer::handle_send_error(Entry& entry, rd_kafka_resp_err_t error) {
  const bool is_queue_full = error == RD_KAFKA_RESP_ERR__QUEUE_FULL;
  if (is_queue_full && in_flight_count_ > 0) return false;
  // The topic's limit decides. librdkafka's is raised only on demand, because it sizes buffers.
  if (is_size_error(error) && can_raise_message_size_ &&
      entry.body.size() < entry.topic->metadata.config.max_batch_bytes.value_or(SIZE_MAX)) {
    settings_.emplace_back("message.max.bytes", std::to_string(2 * max_record_size));
    can_raise_message_size_ = false;
    needs_restart_ = true;
    return false;
  }
  if (is_size_error(error) || is_queue_full) {
    reject_entry(entry, is_queue_full ? "it is too large for queue.buffering.max.kbytes"
                                      : ::rd_kafka_err2str(error));
  } else {
    topics_.record_failure(entry, error);
  }
  return true;
}

void Producer::handle_delivery_report(const rd_kafka_message_t& message) {
  Entry& entry = *static_cast<Entry*>(message._private);
  --in_flight_count_;
  --entry.topic->in_flight_count;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    topics_.record_failure(entry, message.err);
    if (message.err == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT && message_timeout_ > 0ms &&
        !fatal_error_) {
      fatal_error_ = TemporaryError("cannot write to the topic '{}' within message.timeout.ms={}",
                                    entry.topic->name, message_timeout_.count());
    }
    return;
  }
  queue_.complete_entry(entry);
  topics_.record_delivery(*entry.topic, now_);
  client_->record_broker_response();
  has_new_deliveries_ = true;
  if (!entry.is_marked) return context_.counters.count_passed({});
  Record& record = queue_.restore_record(entry);
  message_builder_.resolve_key(record);
  context_.counters.count_passed(record.get_error());
}

void Producer::reject_entry(Entry& entry, std::string_view reason) {
  const bool has_cursor = entry.position.stream != nullptr;
  // After a fatal error no ack is sent, so the source replays a record that has a cursor.
  if (!fatal_error_ || !has_cursor)
    rejects_file_.add_record(queue_.restore_record(entry), reason, has_cursor);
  queue_.complete_entry(entry);
}

// --- Topics ---

TopicTable::Conditions Producer::get_conditions() const {
  return {.now = now_, .can_wait = can_wait(), .is_blocked = queue_.is_full() || has_input_ended_};
}

void Producer::run_lookups() {
  if (auto result = lookup_.take_result()) {
    if (result->error == RD_KAFKA_RESP_ERR_NO_ERROR) client_->record_broker_response();
    for (const TopicQuery& query : result->topics)
      reduce_batch_size(query.metadata.config.max_batch_bytes.value_or(SIZE_MAX));
    for (const auto& [topic, end] : topics_.apply_lookup(std::move(*result), get_conditions()))
      give_up_topic(*topic, end);
  }
  if (lookup_.is_running() || needs_restart_ || fatal_error_) return;
  if (auto request = topics_.build_lookup(queue_.get_next_sequence_number(), get_conditions()))
    lookup_.start_lookup(*client_, std::move(*request));
}

void Producer::retry_topic(Topic& topic) {
  if (topic.in_flight_count > 0) return;
  // If a record that is much smaller than a batch has a size error, the batch was too large.
  if (std::ranges::any_of(topic.retry_queue.get_failures(), [&](const auto& failure) {
        return is_size_error(failure.error) && failure.entry->get_size() < batch_size_ / 2;
      })) {
    reduce_batch_size(batch_size_ / 2);
  }
  if (const auto invalid = TopicTable::finish_round(topic, now_))
    reject_entry(*invalid->entry, ::rd_kafka_err2str(invalid->error));
  if (topics_.should_give_up(topic, get_conditions())) give_up_topic(topic, UINT64_MAX);
  if (topic.status != TopicStatus::found || now_ < topic.next_send_time || fatal_error_) return;
  topic.retry_queue.send_round(
      [this](Entry& entry) { return try_send_entry(queue_.restore_record(entry), entry); });
}

void Producer::give_up_topic(Topic& topic, uint64_t end_sequence_number) {
  // While the client fails, every topic looks unauthorized.
  if (fatal_error_ || recovery_.get_error()) return;
  const std::string problem = topic.describe_problem();
  if (!message_builder_.has_dynamic_topic()) {
    fatal_error_ = FatalError("cannot write to the topic '{}': {}", topic.name, problem);
    return;
  }
  log::write_rate_limited("topic", "cannot write to the topic '{}': {}", topic.name, problem);
  for (Entry* entry : topic.retry_queue.take_held_entries(end_sequence_number))
    reject_entry(*entry, problem);
}

// --- The main loop ---

void Producer::check_deadlines() {
  if (fatal_error_ || !queue_.has_pending_entries()) return;
  const Clock::time_point stall_start = stalls_.get_stall_start();
  const bool is_client_down = topics_.has_lookup_failed() || recovery_.get_error();
  // librdkafka applies the timeout only to the messages that it has.
  if (message_timeout_ > 0ms && is_client_down && now_ - message_timeout_ >= stall_start)
    fatal_error_ =
        TemporaryError("cannot reach Kafka within message.timeout.ms={}", message_timeout_.count());
  if (!context_.shutdown.is_requested()) return;
  stop_time_ = std::min(stop_time_, now_);
  if (context_.shutdown.is_past_deadline(ShutdownPhase::service)) {
    fatal_error_ =
        TemporaryError("Kafka did not acknowledge all records within half of --stop-timeout={}",
                       format_duration(context_.shutdown.get_timeout()));
  } else if (now_ - min_wait_at_stop >= stop_time_ && now_ - max_stall_at_stop >= stall_start) {
    queue_.visit_pending_entries([&](const Entry& entry) {
      if (entry.position.stream != nullptr || fatal_error_) return;
      fatal_error_ = TemporaryError("stopped while waiting for the topic '{}'", entry.topic->name);
    });
  }
}

void Producer::abandon_pending_entries() {
  purge_client();
  queue_.visit_pending_entries([this](Entry& entry) { reject_entry(entry, "not delivered"); });
}

void Producer::acknowledge_completed_entries() {
  if (std::exchange(has_new_deliveries_, false)) {
    delivery_age_.reset_age();
    if (!client_->get_error()) recovery_.end_failure();
  }
  try {
    const bool can_retry = has_cursors_ && !fatal_error_ && !context_.shutdown.is_requested();
    if (!rejects_file_.try_sync_records(can_retry, now_)) return;
  } catch (const FatalError& error) {
    rejects_error_ = error;
  }
  const bool sends_acks = !fatal_error_ && !rejects_error_;
  queue_.release_completed_entries([&](StreamPosition position) {
    if (sends_acks) ack_sender_.acknowledge_position(position);
  });
  ack_sender_.send_acks();
}

void Producer::advance_delivery() {
  now_ = Clock::now();
  client_->process_events();
  ack_sender_.take_commit_request();  // acks are never delayed, so there is nothing to commit
  ack_sender_.take_retired_streams();
  if (!fatal_error_) handle_client_error();
  if (!fatal_error_) run_lookups();
  if (!fatal_error_ && needs_restart_ && now_ >= next_restart_time_) restart_client();
  if (!fatal_error_) {
    for (Topic* topic : topics_.collect_waiting_topics()) retry_topic(*topic);
    stalls_.sample_queue(now_, !recovery_.get_error());
    check_deadlines();
  }
  if (fatal_error_) abandon_pending_entries();
  acknowledge_completed_entries();
  partitioner_.rotate_expired_batch();
}

bool Producer::has_unfinished_records() const {
  return queue_.has_pending_entries() || rejects_file_.has_unsynced_records();
}

// For a caller that cannot add records.
void Producer::wait_for_progress() {
  // No record can join the open batches, so send them without waiting for linger.ms.
  ::rd_kafka_flush(client_->get_handle(), 1);
  advance_delivery();
  if (has_input_ended_ ? has_unfinished_records() : should_wait_for_capacity())
    poller_.wait_until(Clock::now() + retry_check_interval);
}

IdleOptions Producer::get_idle_options() const {
  const bool has_timers = has_unfinished_records() || recovery_.get_error() || needs_restart_;
  return {.deadline = has_timers ? now_ + retry_check_interval : never,
          .wakeup_fd = idle_poller_.get_descriptor()};
}

void Producer::process_events() {
  advance_delivery();
  // During a shutdown the input is about to end, so its remaining records go to the rejects file.
  // Otherwise the input may never end, so fail now.
  if ((fatal_error_ && !context_.shutdown.is_requested()) || rejects_error_) finish_input();
}

void Producer::finish_input() {
  has_input_ended_ = true;
  do {
    wait_for_progress();
  } while (has_unfinished_records());
  if (!fatal_error_ && recovery_.get_error() && !can_wait() && !context_.shutdown.is_requested())
    fatal_error_ = recovery_.get_error()->to_exception();
  if (rejects_error_) throw Error(*rejects_error_);
  const std::string rejects_summary = fmt::format(
      "{} written to the rejects file {}", format_count(rejects_file_.get_record_count(), "record"),
      rejects_file_.get_path().string());
  if (fatal_error_) {
    throw Error(fatal_error_->get_exit_code(),
                fatal_error_->what() +
                    (rejects_file_.get_record_count() > 0 ? "; " + rejects_summary : ""));
  }
  if (rejects_file_.get_record_count() > 0) log::warning("{}", rejects_summary);
}

}  // namespace runnel::kafka_put
