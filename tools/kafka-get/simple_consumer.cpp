// Reads partitions without a group. Their checkpoints exist only in memory, to detect a log that is
// truncated or replaced during the run.
#include "tools/kafka-get/consumer.hpp"

#include <array>

#include "common/log/log.hpp"
#include "common/stream/source_driver.hpp"
#include "tools/kafka-get/partition_set.hpp"

namespace runnel::kafka_get {
namespace {

class SimpleConsumer final : public Source {
 public:
  SimpleConsumer(StageContext& context, const ConsumerOptions& options,
                 const kafka::Settings& settings, std::unique_ptr<SchemaSource> schema_source)
      : options_(options),
        driver_(context, *this, options.output, SourceDriver::OutputMode::blocking),
        client_(RD_KAFKA_CONSUMER, settings, {}, wakeup_fd_),
        queue_(::rd_kafka_queue_new(client_.get_handle())),
        cluster_(client_, settings, options.topics),
        writer_(context, options, std::move(schema_source), client_, driver_.get_output()),
        partitions_(context, client_, cluster_, *wakeup_fd_,
                    [this](const PartitionOffsets& offsets) { restart_fetches(offsets); }) {
    client_.enable_queue_wakeup(queue_.get());
  }

  SimpleConsumer(const SimpleConsumer&) = delete;
  ~SimpleConsumer() override { stop_fetches(); }

  void run_poll_loop() {
    for (const auto& [name, topic] : partitions_.get_layout().topics) {
      if (options_.partition >= std::ssize(topic.leader_ids)) {
        throw FatalError("cannot read -p {}: the topic '{}' has only partitions 0 to {}",
                         *options_.partition, name, std::ssize(topic.leader_ids) - 1);
      }
    }
    partitions_.check_topic_count(options_);
    add_partitions(options_.start_offset);
    log::debug("reading {}", format_count(partitions_.get_partitions().size(), "partition"));
    if (!options_.exits_at_end && !options_.limits.count) driver_.enable_linger(options_.linger);
    driver_.run_event_loop();
    driver_.finish_output();
    if (options_.exits_at_end && partitions_.has_reached_end()) partitions_.throw_if_failed();
  }

 private:
  bool is_done() override {
    return writer_.has_reached_max_count() ||
           (options_.exits_at_end && partitions_.has_reached_end());
  }

  std::optional<WaitRequest> read_input() override {
    client_.process_events();
    client_.throw_if_failed();
    std::array<rd_kafka_message_t*, PartitionSet::max_batch_size> fetched;
    const ssize_t message_count =
        ::rd_kafka_consume_batch_queue(queue_.get(), 0, fetched.data(), fetched.size());
    for (ssize_t i = 0; i < message_count; ++i) messages_.emplace_back(fetched[i]);
    const bool has_new_layout = partitions_.handle_messages(messages_);
    write_held_messages();
    if (has_new_layout && !options_.exits_at_end) {
      add_partitions({});
      return std::nullopt;
    }
    if (message_count > 0 || is_done()) return std::nullopt;
    return WaitRequest{.descriptor = client_.get_wakeup_descriptor(),
                       .deadline = Clock::now() + PartitionSet::poll_interval};
  }

  void write_held_messages() {
    for (auto& [key, partition] : partitions_.get_partitions()) {
      if (partition.reader.get_held_size().message_count == 0) continue;
      partition.reader.prepare_checkpoint();
      partition.reader.record_commit(partition.reader.get_commit_state());
    }
    while (partitions_.write_messages(writer_, driver_.get_output(), nullptr)) {
    }
  }

  void add_partitions(StartOffset start_offset) {
    for (const auto& [partition, unused] : partitions_.get_layout().list_partitions(0)) {
      if (options_.partition.value_or(partition.second) != partition.second) continue;
      partitions_.add_partition(partition, {start_offset}, [](const LogRange& range) {
        return PartitionReader::Start{
            Checkpoint::start_stream(0, range.start_offset, get_epoch_millis()),
            range.start_offset};
      });
    }
  }

  void stop_fetches() {
    for (const auto& [topic, partition] : std::exchange(fetched_partitions_, {}))
      ::rd_kafka_consume_stop(topic, partition);
  }

  void restart_fetches(const PartitionOffsets& offsets) {
    stop_fetches();
    for (const auto& [partition, offset] : offsets) {
      rd_kafka_topic_t* const topic = client_.get_topic_handle(partition.first);
      if (::rd_kafka_consume_start_queue(topic, partition.second, offset, queue_.get()) != 0) {
        throw FatalError("cannot read {}: {}", describe_partition(partition),
                         ::rd_kafka_err2str(::rd_kafka_last_error()));
      }
      fetched_partitions_.emplace_back(topic, partition.second);
    }
  }

  const ConsumerOptions& options_;
  SourceDriver driver_;
  std::shared_ptr<EventFd> wakeup_fd_ = std::make_shared<EventFd>();
  kafka::Client client_;
  kafka::Queue queue_;
  ClusterMetadata cluster_;
  MessageWriter writer_;
  PartitionSet partitions_;
  std::vector<std::pair<rd_kafka_topic_t*, int32_t>> fetched_partitions_;
  std::vector<KafkaMessage> messages_;
};

}  // namespace

void consume_without_group(StageContext& context, const ConsumerOptions& options) {
  const kafka::Settings settings = PartitionSet::add_required_settings(options.build_settings({}));
  auto schema_source = SchemaSource::create_source(options.registry, context);
  check_settings_if_requested(context, settings);
  SimpleConsumer(context, options, settings, std::move(schema_source)).run_poll_loop();
}

}  // namespace runnel::kafka_get
