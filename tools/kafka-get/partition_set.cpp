#include "tools/kafka-get/partition_set.hpp"

#include <algorithm>

#include "common/base/units.hpp"
#include "common/log/log.hpp"

namespace runnel::kafka_get {
namespace {

// These cover the round trip of a commit at full speed.
constexpr double max_held_count = 8192;
constexpr double max_held_bytes = 3 * mebibyte;

// After a longer pause of this process, the prefetch queue may hold messages of two logs.
constexpr Duration max_poll_gap = 2 * PartitionSet::poll_interval;
constexpr Duration reader_timer_interval{200};
constexpr int seek_timeout_ms = 1000;

bool is_out_of_range_error(rd_kafka_resp_err_t error) {
#if RD_KAFKA_VERSION >= 0x020100ff
  if (error == RD_KAFKA_RESP_ERR__LOG_TRUNCATION) return true;
#endif
  return error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
}

bool is_transient_consumer_error(rd_kafka_resp_err_t error) {
  return kafka::is_outage_error(error) || error == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         error == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
}

RecordAnchor make_message_anchor(const FetchedMessage& message) {
  return RecordAnchor::from_message(*message.handle);
}

ClusterLayout connect_to_cluster(StageContext& context, kafka::Client& client,
                                 ClusterMetadata& cluster) {
  client.report_stalls_to(context.stalls);
  return cluster.wait_for_topics(context.shutdown);
}

}  // namespace

kafka::Settings PartitionSet::add_required_settings(kafka::Settings settings) {
  settings.insert(settings.end(),
                  {{"enable.partition.eof", "true"}, {"auto.offset.reset", "error"}});
  return settings;
}

PartitionSet::PartitionSet(StageContext& context, kafka::Client& client, ClusterMetadata& cluster,
                           const EventFd& wakeup_fd, RestartFunction restart_fetches)
    : context_(context),
      client_(client),
      restart_fetches_(std::move(restart_fetches)),
      layout_(connect_to_cluster(context, client, cluster)),
      monitor_(cluster, layout_, wakeup_fd),
      lag_gauge_(context.metrics, cluster) {}

void PartitionSet::check_topic_count(const ConsumerOptions& options) const {
  if (!layout_.topics.empty()) return;
  const std::string text = fmt::format("--topic-regex '{}' matches the whole name of no topic",
                                       options.topics.pattern.value_or(""));
  if (options.exits_at_end) throw FatalError("{}", text);
  log::warning("{} yet", text);
}

void PartitionSet::add_partition(const TopicPartition& partition, const LogRangeQuery& query,
                                 PartitionReader::StartFunction get_start) {
  if (partitions_.contains(partition)) return;
  partitions_.emplace(
      partition, Partition{PartitionReader(describe_partition(partition), context_.data_loss, query,
                                           std::move(get_start), make_message_anchor),
                           StallWatch(context_.stalls)});
}

void PartitionSet::clear_partitions() {
  partitions_.clear();
  cached_reader_ = nullptr;
  lag_gauge_.clear_offsets();
}

PartitionReader* PartitionSet::find_reader(const rd_kafka_message_t& message) {
  if (message.rkt == nullptr) return nullptr;
  if (const decltype(cached_key_) key(message.rkt, message.partition);
      cached_reader_ == nullptr || key != cached_key_) {
    const auto found = partitions_.find({::rd_kafka_topic_name(message.rkt), message.partition});
    cached_reader_ = found == partitions_.end() ? nullptr : &found->second.reader;
    cached_key_ = key;
  }
  return cached_reader_;
}

bool PartitionSet::handle_messages(std::vector<KafkaMessage>& messages) {
  // The clock is read after the poll, so that a pause during the poll counts too.
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(poll_time_, now) > max_poll_gap) interrupt_readers(now);
  for (KafkaMessage& message : messages) {
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      handle_event(*message, now);
    } else if (PartitionReader* const reader = find_reader(*message)) {
      reader->handle_message({message->offset, message->len + message->key_len,
                              ::rd_kafka_message_broker_id(message.get()), std::move(message)},
                             now);
    }
  }
  messages.clear();

  ClusterMonitor::Update update = monitor_.take_update();
  if (update.layout) layout_ = *update.layout;
  for (const auto& [key, range] : update.ranges) {
    if (const auto found = partitions_.find(key); found != partitions_.end())
      found->second.reader.handle_range(range, now);
  }
  if (now >= next_timer_time_) {
    next_timer_time_ = now + reader_timer_interval;
    for (auto& [key, partition] : partitions_) partition.reader.handle_timers(now);
    report_stalls();
  }
  serve_requests(now);
  return update.layout.has_value();
}

void PartitionSet::handle_event(const rd_kafka_message_t& event, Clock::time_point now) {
  PartitionReader* const reader = find_reader(event);
  const bool is_transient = is_transient_consumer_error(event.err);
  if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    client_.record_broker_response();
    if (reader != nullptr) reader->handle_end_of_log(event.offset, now);
  } else if (is_out_of_range_error(event.err)) {
    if (reader != nullptr) reader->handle_out_of_range();
  } else if (reader == nullptr) {
    // Once records flow, an error of one topic must not stop the others.
    handle_consumer_error(event, is_transient || (has_written_ && event.rkt != nullptr));
  } else {
    reader->handle_error(describe_consumer_error(event), !is_transient, now);
    const auto has_failed = [](const auto& entry) {
      return entry.second.reader.has_permanent_error();
    };
    if (!has_written_ && get_held_fraction() == 0 && std::ranges::all_of(partitions_, has_failed))
      throw_if_failed();
    handle_consumer_error(event, true);
  }
}

void PartitionSet::interrupt_readers(Clock::time_point now) {
  for (auto& [key, partition] : partitions_) partition.reader.handle_interruption(now);
}

void PartitionSet::serve_requests(Clock::time_point now) {
  ClusterMonitor::Queries queries;
  PartitionOffsets offsets;
  bool needs_restart = false;
  for (auto& [key, partition] : partitions_) {
    report_offset(key, partition);
    if (const auto query = partition.reader.take_range_query()) queries[key] = *query;
    const auto offset = is_suspended_ ? std::nullopt : partition.reader.take_fetch_request();
    if (!offset) continue;
    offsets[key] = *offset;
    // A seek fails once librdkafka has stopped the fetcher, as after an offset out of range.
    needs_restart = needs_restart || !partition.has_fetcher ||
                    ::rd_kafka_seek(client_.get_topic_handle(key.first), key.second, *offset,
                                    seek_timeout_ms) != RD_KAFKA_RESP_ERR_NO_ERROR;
  }
  monitor_.submit_queries(queries);
  if (needs_restart) restart_fetches(std::move(offsets), now);
}

// A group member can only replace its whole assignment, which interrupts the other readers too.
void PartitionSet::restart_fetches(PartitionOffsets offsets, Clock::time_point now) {
  for (auto& [key, partition] : partitions_) {
    if (!offsets.contains(key)) {
      partition.reader.handle_interruption(now);
      if (const auto offset = partition.reader.take_fetch_request()) offsets[key] = *offset;
    }
    partition.has_fetcher = offsets.contains(key);
  }
  restart_fetches_(offsets);
}

void PartitionSet::set_suspended(bool is_suspended) {
  if (std::exchange(is_suspended_, is_suspended) == is_suspended) return;
  const Clock::time_point now = Clock::now();
  if (!is_suspended) return serve_requests(now);
  interrupt_readers(now);
  for (auto& [key, partition] : partitions_) partition.has_fetcher = false;
  if (!partitions_.empty()) restart_fetches_({});
}

bool PartitionSet::write_messages(MessageWriter& writer, const Output& output,
                                  AckTracker* ack_tracker) {
  writer.set_partition_count(partitions_.size());
  size_t written_count = 0;
  const auto has_room = [&] {
    return written_count < max_batch_size && !output.is_buffer_full() &&
           !writer.has_reached_max_count();
  };
  // The partitions take turns, so that a slow output starves none of them.
  auto next = partitions_.upper_bound(last_written_partition_);
  for (size_t i = 0; i < partitions_.size() && has_room(); ++i, ++next) {
    if (next == partitions_.end()) next = partitions_.begin();
    auto& [key, partition] = *next;
    if (partition.reader.get_held_size().message_count == 0) continue;
    last_written_partition_ = key;
    try {
      partition.reader.write_messages(
          [&](const FetchedMessage& message, StreamId stream, uint64_t position) {
            writer.write_message(*message.handle, ack_tracker, stream, position);
            ++written_count;
            return has_room();
          });
    } catch (const ShutdownRequested&) {
      return false;  // the message stays held, and the earlier ones are committed as at any stop
    }
    report_offset(key, partition);
  }
  has_written_ = has_written_ || written_count > 0;
  return written_count > 0;
}

void PartitionSet::report_offset(const TopicPartition& key, Partition& partition) {
  if (!partition.reader.is_started()) return;
  const int64_t offset = partition.reader.get_unwritten_offset();
  if (std::exchange(partition.reported_offset, offset) != offset)
    lag_gauge_.set_offset(key, offset);
}

void PartitionSet::report_stalls() {
  for (auto& [key, partition] : partitions_) {
    std::string cause = layout_.describe_outage(key);
    if (cause.empty()) cause = partition.reader.get_error();
    if (cause.empty() && partition.reader.is_waiting_for_range()) {
      cause = fmt::format("its leader, broker {}, does not report its offsets",
                          layout_.get_leader_id(key));
    }
    if (cause.empty() || !layout_.topics.contains(key.first)) {
      partition.stall.end_wait();
    } else {
      partition.stall.begin_wait(fmt::format("{}: {}", describe_partition(key), cause));
    }
  }
}

double PartitionSet::measure_fraction(PartitionReader::Size (PartitionReader::*get_size)()
                                          const) const {
  size_t held_count = 0;
  size_t held_bytes = 0;
  for (const auto& [key, partition] : partitions_) {
    const auto [message_count, byte_count] = (partition.reader.*get_size)();
    held_count += message_count;
    held_bytes += byte_count;
  }
  return std::max(static_cast<double>(held_count) / max_held_count,
                  static_cast<double>(held_bytes) / max_held_bytes);
}

bool PartitionSet::has_reached_end() const {
  return std::ranges::all_of(partitions_, [](const auto& entry) {
    return entry.second.reader.has_reached_end() || entry.second.reader.has_permanent_error();
  });
}

void PartitionSet::throw_if_failed() const {
  for (const auto& [key, partition] : partitions_) {
    if (partition.reader.has_permanent_error())
      throw FatalError("{}", partition.reader.get_error());
  }
}

}  // namespace runnel::kafka_get
