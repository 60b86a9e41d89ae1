#include "tools/kafka-get/start_policy.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/log/log.hpp"
#include "tools/kafka-get/group_history.hpp"

namespace runnel::kafka_get {
namespace {

constexpr Duration announcement_timeout{5000};

}  // namespace

StartPolicy::StartPolicy(OffsetStore& store, AckTracker& ack_tracker,
                         const ConsumerOptions& options)
    : store_(store),
      ack_tracker_(ack_tracker),
      start_offset_(options.start_offset),
      has_pattern_(options.topics.pattern),
      announcement_deadline_(Clock::now() + announcement_timeout) {
  ack_tracker_.listen_as_source(store_.compute_source_id(options.topics.list_terms()));
}

bool StartPolicy::load_offsets(PartitionOffsets partitions) {
  std::optional<GroupOffsets> offsets = store_.fetch_offsets(partitions);
  if (!offsets) return false;
  partitions_ = std::move(partitions);
  offsets_ = std::move(*offsets);
  infer_topic_starts(offsets_);
  if (has_pattern_) return true;  // its id does not change with the topics
  // This source's reports cover those topics too, so a sink can stop waiting for their sources.
  for (const std::vector<std::string>& topics : infer_earlier_topic_lists(offsets_))
    ack_tracker_.listen_as_source(store_.compute_source_id(topics));
  return true;
}

void StartPolicy::infer_topic_starts(const GroupOffsets& offsets) {
  topic_starts_.clear();
  const int64_t now_ms = get_epoch_millis();
  for (const auto& [partition, offset] : offsets) {
    const std::string& topic = partition.first;
    if (!topic_starts_.contains(topic))
      topic_starts_[topic] = infer_topic_start(offsets, topic, now_ms);
  }
}

LogRangeQuery StartPolicy::build_query(const TopicPartition& partition) const {
  const GroupOffset& offset = offsets_.at(partition);
  if (offset.next >= 0) {
    return {.expected_end =
                std::max(offset.next, offset.checkpoint ? offset.checkpoint->limit_offset : 0)};
  }
  const std::optional<TopicStart>& start = topic_starts_.at(partition.first);
  if (!start) return {.start_offset = start_offset_};
  if (partition.second >= start->partition_count) return {};
  return {.start_offset = start_offset_, .since_ms = start->time_ms};
}

std::optional<PartitionReader::Start> StartPolicy::choose_start(const TopicPartition& partition,
                                                                const LogRange& range) {
  const GroupOffset& offset = offsets_.at(partition);
  if (offset.checkpoint) return take_over(*offset.checkpoint);
  std::optional<Checkpoint> checkpoint;
  if (offset.legacy_stream) {
    checkpoint = Checkpoint::continue_legacy_stream(*offset.legacy_stream, offset.next,
                                                    range.stable_end, get_epoch_millis());
  } else if (offset.next >= 0) {
    checkpoint =
        Checkpoint::start_stream(generate_random_number(), offset.next, get_epoch_millis());
  } else {
    checkpoint = start_without_offset(partition, range);
  }
  if (!checkpoint) return std::nullopt;
  log::debug("{} starts at offset {}", describe_partition(partition), checkpoint->acked_offset);
  return PartitionReader::Start{*checkpoint, checkpoint->acked_offset};
}

PartitionReader::Start StartPolicy::take_over(Checkpoint checkpoint) const {
  const uint64_t written_position = get_position(written_positions_, checkpoint.stream);
  checkpoint.renumber_from(checkpoint.limit_offset, get_epoch_millis(), written_position);
  checkpoint.advance_acked_offset(
      checkpoint.get_offset_after(get_position(acked_positions_, checkpoint.stream)));
  const int64_t next_offset = checkpoint.get_offset_after(written_position);
  return {std::move(checkpoint), next_offset};
}

std::optional<Checkpoint> StartPolicy::start_without_offset(const TopicPartition& partition,
                                                            const LogRange& range) {
  std::optional<TopicStart> start = choose_topic_start(partition.first, range);
  if (!start) return std::nullopt;
  start->partition_count = std::min(start->partition_count, range.partition_count);
  // If this process has started the partition before, its topic was recreated.
  const bool is_first_start =
      partition.second < start->partition_count && !previous_partitions_.contains(partition);
  const int64_t offset = is_first_start ? range.start_offset : range.low;
  if (offset > range.low) {
    log::info("the group '{}' has no offset for {}, so -o skips {}", store_.get_group(),
              describe_partition(partition), format_count(offset - range.low, "record"));
  }
  Checkpoint checkpoint =
      Checkpoint::start_stream(generate_random_number(), offset, get_epoch_millis());
  checkpoint.topic_start = *start;
  return checkpoint;
}

std::optional<TopicStart> StartPolicy::choose_topic_start(const std::string& topic,
                                                          const LogRange& range) {
  if (const std::optional<TopicStart>& start = topic_starts_.at(topic)) return start;
  if (start_offset_.kind == StartOffset::Kind::beginning || ack_tracker_.is_known_to_sink())
    return TopicStart{start_time_ms_, 0};
  // A partition in which -o skips nothing waits too if others do, so that all store one decision.
  is_waiting_for_sink_ = is_waiting_for_sink_ || range.start_offset > range.low;
  if (is_waiting_for_sink_) {
    if (Clock::now() < announcement_deadline_) return std::nullopt;
    // Only one member on a machine gets the announcement, and the others see what it has stored.
    const std::optional<GroupOffsets> offsets = store_.fetch_offsets(partitions_);
    if (!offsets) return std::nullopt;
    is_waiting_for_sink_ = false;
    infer_topic_starts(*offsets);
  }
  return topic_starts_.at(topic).value_or(TopicStart{start_time_ms_, INT32_MAX});
}

void StartPolicy::record_acks(const Positions& acks) {
  for (const auto& [stream, position] : acks) acked_positions_[stream] = position;
}

void StartPolicy::record_revocation(const TopicPartition& partition,
                                    const PartitionReader& reader) {
  if (!reader.is_started()) return;
  previous_partitions_.insert(partition);
  uint64_t& position = written_positions_[reader.get_stream()];
  position = std::max(position, reader.get_written_position());
}

}  // namespace runnel::kafka_get
