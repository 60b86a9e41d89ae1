// Reads as a member of a consumer group, and commits only offsets that a sink has acknowledged.
//
// The group evicts a member that stops polling. So a background thread writes to stdout, and while
// that write is blocked, fetching is suspended and polling continues. Before partitions are
// revoked, the member requests a commit from its sink and waits up to `revoke_ack_timeout`. The
// next owner reads any unacknowledged records again, and an exactly-once sink skips them.
#include "tools/kafka-get/consumer.hpp"

#include <exception>
#include <span>

#include "common/log/log.hpp"
#include "common/stream/source_driver.hpp"
#include "tools/kafka-get/committer.hpp"
#include "tools/kafka-get/group_backlog.hpp"
#include "tools/kafka-get/partition_set.hpp"
#include "tools/kafka-get/start_policy.hpp"

namespace runnel::kafka_get {
namespace {

using namespace std::chrono_literals;

constexpr Duration leave_timeout = 1s;
constexpr Duration revoke_ack_timeout = 5s;
// Fractions of the limit on held messages.
constexpr double urgent_commit_fraction = 0.25;
constexpr double resume_fraction = 0.5;

kafka::Settings build_group_settings(const ConsumerOptions& options) {
  kafka::Settings settings = options.build_settings({
      // The partitions of a killed member are reassigned only after this time.
      {"session.timeout.ms", "10000"},
      {"heartbeat.interval.ms", "1000"},
      // The group finds a new partition at a refresh. By default the cache expires after three.
      {"topic.metadata.refresh.interval.ms", "5000"},
      {"metadata.max.age.ms", "900000"},
  });
  for (const auto& [name, value] : settings) {
    if ((name == "partition.assignment.strategy" &&
         value.find("cooperative") != std::string::npos) ||
        (name == "group.protocol" && value != "classic")) {
      throw UsageError(
          "{}={} is not supported; use group.protocol=classic with the range or roundrobin "
          "strategy",
          name, value);
    }
  }
  settings.insert(settings.end(), {{"group.id", *options.group},
                                   {"enable.auto.commit", "false"},
                                   {"enable.auto.offset.store", "false"}});
  return PartitionSet::add_required_settings(std::move(settings));
}

class GroupConsumer final : public Source, public Checkpointer {
 public:
  GroupConsumer(StageContext& context, const ConsumerOptions& options,
                const kafka::Settings& settings, std::unique_ptr<SchemaSource> schema_source)
      : options_(options),
        driver_(context, *this, options.output, SourceDriver::OutputMode::background),
        client_(RD_KAFKA_CONSUMER, settings,
                {.rebalance_callback =
                     [this](bool is_assigned, const auto& list) {
                       handle_rebalance(is_assigned, list);
                     }},
                wakeup_fd_),
        queue_(::rd_kafka_queue_get_consumer(client_.get_handle())),
        cluster_(client_, settings, options.topics),
        writer_(context, options, std::move(schema_source), client_, output_),
        partitions_(context, client_, cluster_, *wakeup_fd_,
                    [this](const PartitionOffsets& offsets) { restart_fetches(offsets); }),
        store_(client_, *options.group),
        committer_(context, store_, partitions_),
        start_policy_(store_, enable_acks(), options),
        assignment_stall_(context.stalls) {
    client_.enable_queue_wakeup(queue_.get());
  }

  GroupConsumer(const GroupConsumer&) = delete;

  // Leaves the group explicitly, so that the other members need not wait for the session timeout.
  ~GroupConsumer() override {
    is_leaving_ = true;
    ::rd_kafka_consumer_close_queue(client_.get_handle(), queue_.get());
    for (const auto deadline = Clock::now() + leave_timeout;
         ::rd_kafka_consumer_closed(client_.get_handle()) == 0 && Clock::now() < deadline;) {
      const KafkaMessage discarded(::rd_kafka_consumer_poll(client_.get_handle(), 10));
    }
  }

  void run_poll_loop() {
    partitions_.check_topic_count(options_);
    // All messages of a topic that is created later are new.
    if (partitions_.get_layout().topics.empty()) start_policy_.disable_start_offset();
    subscribe_to_topics();
    driver_.run_event_loop();
    const bool has_reached_end = is_at_end();
    is_done_ = true;
    assignment_stall_.end_wait();
    partitions_.set_suspended(true);
    discard_held_messages();
    driver_.drain_output();
    driver_.finish_output();
    if (has_reached_end) partitions_.throw_if_failed();
  }

 private:
  AckTracker& enable_acks() {
    driver_.enable_acks(*this);
    return driver_.get_ack_tracker();
  }

  bool is_at_end() const {
    return options_.exits_at_end && is_assigned_ && partitions_.has_reached_end();
  }

  bool is_done() override {
    return writer_.has_reached_max_count() || (is_at_end() && partitions_.get_held_fraction() == 0);
  }

  void apply_acks(const Positions& acks) override {
    if (acks.empty()) return;
    start_policy_.record_acks(acks);
    for (auto& [key, partition] : partitions_.get_partitions()) partition.reader.apply_acks(acks);
  }

  // The Committer has its own timers.
  std::optional<Duration> get_checkpoint_interval() const override { return std::nullopt; }

  void save_checkpoint(CheckpointReason /*reason*/) override {
    if (committer_.commit_acks()) return;
    log::warning(
        "cannot commit the final offsets of the group '{}'; the next run replays the records after "
        "its committed offsets",
        *options_.group);
  }

  BacklogReport build_backlog_report() override {
    committer_.commit_acks();
    return query_group_backlog(cluster_, store_, options_.topics);
  }

  void poll_during_shutdown() override {
    process_client_events();
    poll_messages();
  }

  std::optional<WaitRequest> read_input() override {
    process_client_events();
    // Suspending discards the prefetched messages, so it happens only if there is still no room
    // when the next poll is due.
    const double held_fraction = partitions_.get_held_fraction();
    const bool has_room = held_fraction < 1;
    bool has_more_input = false;
    if (has_room || Clock::now() >= poll_time_ + PartitionSet::poll_interval) {
      if (!has_room || is_done_ || is_at_end()) {
        partitions_.set_suspended(true);
      } else if (held_fraction < resume_fraction) {
        partitions_.set_suspended(false);
      }
      has_more_input = poll_messages();
    }

    const Clock::time_point commit_time = committer_.update_commits(
        is_at_end() || partitions_.get_uncommitted_fraction() >= urgent_commit_fraction);
    if (output_.is_buffer_full()) output_.flush_buffer();
    const bool has_written =
        !is_done_ && partitions_.write_messages(writer_, output_, &driver_.get_ack_tracker());
    if (has_written || has_more_input) return std::nullopt;
    output_.flush_buffer();
    if (is_done_ ? output_.is_drained() : is_done()) return std::nullopt;
    return WaitRequest{.descriptor = client_.get_wakeup_descriptor(),
                       .deadline = std::min(commit_time, poll_time_ + PartitionSet::poll_interval)};
  }

  void process_client_events() {
    client_.process_events();
    client_.throw_if_failed();
  }

  // librdkafka's own pattern subscription has another syntax, and could assign a topic that is not
  // in the layout yet.
  void subscribe_to_topics() {
    PartitionOffsets topics;
    for (const auto& [topic, layout] : partitions_.get_layout().topics)
      topics[{topic, RD_KAFKA_PARTITION_UA}] = RD_KAFKA_OFFSET_INVALID;
    if (topics.empty() || std::exchange(subscribed_topics_, topics) == topics) return;
    if (const auto error =
            ::rd_kafka_subscribe(client_.get_handle(), to_partition_list(topics).get())) {
      throw FatalError("cannot join the group '{}': {}", *options_.group,
                       ::rd_kafka_err2str(error));
    }
    if (!is_assigned_) begin_assignment_wait();
  }

  void begin_assignment_wait() {
    assignment_stall_.begin_wait(
        fmt::format("the group '{}' to assign partitions", *options_.group));
  }

  // Returns whether more messages may be available immediately.
  bool poll_messages() {
    poll_time_ = Clock::now();
    size_t polled_bytes = 0;
    bool has_more = true;
    while (has_more && messages_.size() < PartitionSet::max_batch_size && polled_bytes < mebibyte) {
      KafkaMessage message(::rd_kafka_consumer_poll(client_.get_handle(), 0));
      if (rebalance_error_) std::rethrow_exception(rebalance_error_);
      has_more = message != nullptr;
      if (!has_more) break;
      polled_bytes += message->len;
      messages_.push_back(std::move(message));
    }
    if (pending_assignment_ && !is_done_) start_assignment();
    if (partitions_.handle_messages(messages_) && !is_done_ && !options_.exits_at_end)
      subscribe_to_topics();
    return has_more;
  }

  // Leaves `pending_assignment_` set if the group's offsets cannot be fetched now.
  void start_assignment() {
    PartitionOffsets all_partitions = partitions_.get_layout().list_partitions(0);
    const PartitionOffsets assigned = pending_assignment_.value_or(PartitionOffsets());
    all_partitions.insert(assigned.begin(), assigned.end());
    if (!start_policy_.load_offsets(std::move(all_partitions))) return;
    for (const auto& entry : assigned) {
      partitions_.add_partition(entry.first, start_policy_.build_query(entry.first),
                                [this, partition = entry.first](const LogRange& range) {
                                  return start_policy_.choose_start(partition, range);
                                });
    }
    pending_assignment_.reset();
    is_assigned_ = true;
    assignment_stall_.end_wait();
    client_.record_broker_response();
    log::debug("reading {}", format_count(assigned.size(), "partition"));
  }

  // rd_kafka_assign() would clear the mark of a lost assignment, which blocks its commits.
  void restart_fetches(const PartitionOffsets& offsets) {
    if (::rd_kafka_assignment_lost(client_.get_handle()) == 0)
      ::rd_kafka_assign(client_.get_handle(), to_partition_list(offsets).get());
  }

  void discard_held_messages() {
    for (auto& [key, partition] : partitions_.get_partitions())
      partition.reader.discard_held_messages();
  }

  // librdkafka calls this from C code, so an exception is stored, and poll_messages() rethrows it.
  // Each reader starts its fetch later, once it knows its offset.
  void handle_rebalance(bool is_assigned, const rd_kafka_topic_partition_list_t& partitions) {
    try {
      if (!is_leaving_) release_partitions();
    } catch (...) {
      rebalance_error_ = std::current_exception();
    }
    ::rd_kafka_assign(client_.get_handle(), is_assigned ? to_partition_list({}).get() : nullptr);
    if (!is_assigned) return;
    PartitionOffsets& assigned = pending_assignment_.emplace();
    for (const auto& entry : std::span(partitions.elems, partitions.cnt))
      assigned[{entry.topic, entry.partition}] = 0;
  }

  void release_partitions() {
    messages_.clear();
    discard_held_messages();
    if (is_assigned_ && ::rd_kafka_assignment_lost(client_.get_handle()) == 0) {
      driver_.wait_for_acks(Clock::now() + revoke_ack_timeout);
      committer_.commit_acks();
    }
    committer_.abandon_commit();
    for (const auto& [key, partition] : partitions_.get_partitions())
      start_policy_.record_revocation(key, partition.reader);
    partitions_.clear_partitions();
    pending_assignment_.reset();
    is_assigned_ = false;
    if (!is_done_) begin_assignment_wait();
  }

  const ConsumerOptions& options_;
  SourceDriver driver_;
  Output& output_ = driver_.get_output();
  std::shared_ptr<EventFd> wakeup_fd_ = std::make_shared<EventFd>();
  kafka::Client client_;
  kafka::Queue queue_;
  ClusterMetadata cluster_;
  MessageWriter writer_;
  PartitionSet partitions_;
  OffsetStore store_;
  Committer committer_;
  StartPolicy start_policy_;
  StallWatch assignment_stall_;
  std::vector<KafkaMessage> messages_;
  PartitionOffsets subscribed_topics_;
  std::optional<PartitionOffsets> pending_assignment_;
  std::exception_ptr rebalance_error_;
  Clock::time_point poll_time_;
  bool is_assigned_ = false;
  bool is_done_ = false;  // no more records will be written
  bool is_leaving_ = false;
};

}  // namespace

void consume_in_group(StageContext& context, const ConsumerOptions& options) {
  const kafka::Settings settings = build_group_settings(options);
  auto schema_source = SchemaSource::create_source(options.registry, context);
  check_settings_if_requested(context, settings);
  GroupConsumer(context, options, settings, std::move(schema_source)).run_poll_loop();
}

}  // namespace runnel::kafka_get
