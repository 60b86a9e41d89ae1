#include "tools/kafka-get/group_offsets.hpp"

#include <algorithm>
#include <span>

#include "common/base/checksum.hpp"
#include "common/log/log.hpp"

namespace runnel::kafka_get {

OffsetStore::OffsetStore(kafka::Client& client, std::string group)
    : client_(client), group_(std::move(group)) {
  char* const cluster_id =
      ::rd_kafka_clusterid(client.get_handle(), static_cast<int>(group_request_timeout.count()));
  group_id_ = compute_checksum(group_, compute_checksum(cluster_id != nullptr ? cluster_id : ""));
  if (cluster_id != nullptr) ::rd_kafka_mem_free(client.get_handle(), cluster_id);
}

uint64_t OffsetStore::compute_source_id(std::vector<std::string> topics) const {
  std::ranges::sort(topics);
  uint64_t source_id = group_id_;
  for (const std::string& topic : topics) source_id = compute_checksum(topic, source_id);
  return source_id;
}

uint64_t OffsetStore::compute_log_id(const TopicPartition& partition) const {
  return compute_checksum(partition.first, group_id_ + partition.second);
}

void OffsetStore::throw_if_permanent(std::string_view operation, rd_kafka_resp_err_t error) const {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::string message = fmt::format("cannot {} the offsets of the group '{}': {}", operation,
                                          group_, ::rd_kafka_err2str(error));
  if (error == RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE)
    throw FatalError("{}; set offset.metadata.max.bytes to at least 4096 on the brokers", message);
  if (error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) throw FatalError("{}", message);
  log::debug("{}", message);
}

std::optional<GroupOffsets> OffsetStore::fetch_offsets(const PartitionOffsets& partitions) {
  GroupOffsets offsets;
  if (partitions.empty()) return offsets;
  const kafka::PartitionList list = to_partition_list(partitions);
  const std::span entries(list->elems, list->cnt);
  for (auto& entry : entries) entry.offset = RD_KAFKA_OFFSET_INVALID;
  auto error = ::rd_kafka_committed(client_.get_handle(), list.get(),
                                    static_cast<int>(group_request_timeout.count()));
  for (const auto& entry : entries) {
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = entry.err;
    const TopicPartition partition(entry.topic, entry.partition);
    const std::string_view metadata(static_cast<const char*>(entry.metadata), entry.metadata_size);
    GroupOffset& offset = offsets[partition];
    if (entry.offset < 0) continue;
    offset = {entry.offset,
              Checkpoint::parse_metadata(metadata, compute_log_id(partition), entry.offset),
              Checkpoint::parse_legacy_metadata(metadata)};
  }
  throw_if_permanent("fetch", error);
  return error == RD_KAFKA_RESP_ERR_NO_ERROR ? std::optional(std::move(offsets)) : std::nullopt;
}

void OffsetStore::start_commit(const std::map<TopicPartition, const Checkpoint*>& checkpoints) {
  const kafka::PartitionList list = to_partition_list({});
  for (const auto& [partition, checkpoint] : checkpoints) {
    auto* entry =
        ::rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second);
    entry->offset = checkpoint->acked_offset;
    const std::string metadata = checkpoint->format_metadata(compute_log_id(partition));
    entry->metadata = ::rd_kafka_mem_malloc(nullptr, metadata.size());  // the list frees it
    entry->metadata_size = metadata.copy(static_cast<char*>(entry->metadata), metadata.size());
  }
  response_queue_.reset(::rd_kafka_queue_new(client_.get_handle()));
  client_.enable_queue_wakeup(response_queue_.get());
  const auto error = ::rd_kafka_commit_queue(client_.get_handle(), list.get(),
                                             response_queue_.get(), nullptr, nullptr);
  commit_errors_.clear();
  for (const auto& entry : checkpoints) commit_errors_[entry.first] = error;
}

std::optional<OffsetStore::CommitErrors> OffsetStore::finish_commit(Duration timeout) {
  if (commit_errors_.begin()->second == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const UniqueHandle<rd_kafka_event_t, ::rd_kafka_event_destroy> response(
        ::rd_kafka_queue_poll(response_queue_.get(), static_cast<int>(timeout.count())));
    if (!response) return std::nullopt;
    const auto* list = ::rd_kafka_event_topic_partition_list(response.get());
    bool has_partition_error = false;
    for (int i = 0; list != nullptr && i < list->cnt; ++i) {
      const auto& entry = list->elems[i];
      commit_errors_[{entry.topic, entry.partition}] = entry.err;
      has_partition_error = has_partition_error || entry.err != RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    // A broker's error with errors of partitions only summarizes those. Any other fails them all.
    const auto error = ::rd_kafka_event_error(response.get());
    if (error < 0 || (error > 0 && !has_partition_error)) {
      for (auto& entry : commit_errors_) entry.second = error;
    }
  }
  response_queue_.reset();
  for (const auto& [partition, error] : commit_errors_) throw_if_permanent("commit", error);
  return std::move(commit_errors_);
}

}  // namespace runnel::kafka_get
