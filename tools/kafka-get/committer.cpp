#include "tools/kafka-get/committer.hpp"

#include <algorithm>

namespace runnel::kafka_get {
namespace {

// These limit the load on the coordinator. The first also delays a message by up to that time.
constexpr Duration min_commit_interval{200};
constexpr Duration ack_commit_interval{1000};
// The coordinator stores a commit as one batch, of at most 1 MB by default.
constexpr size_t max_partitions_per_commit = 500;

}  // namespace

Committer::Committer(StageContext& context, OffsetStore& store, PartitionSet& partitions)
    : store_(store),
      partitions_(partitions),
      commit_age_(context.metrics.register_age_gauge(last_commit_age)),
      stall_(context.stalls) {
  commit_age_.reset_age();
}

Clock::time_point Committer::update_commits(bool is_urgent) {
  finish_commit(Duration::zero());
  if (store_.is_committing()) return never;
  const Clock::time_point now = Clock::now();
  const Clock::time_point due_time = commit_time_ + min_commit_interval;
  if (now < due_time && (!is_urgent || has_failed_)) return due_time;
  start_commit(now >= ack_commit_time_ + ack_commit_interval);
  return never;
}

bool Committer::commit_acks() {
  finish_commit(group_request_timeout);
  for (size_t count = 0; count <= partitions_.get_partitions().size() && !store_.is_committing() &&
                         start_commit(true);
       count += max_partitions_per_commit) {
    finish_commit(group_request_timeout);
  }
  return std::ranges::none_of(partitions_.get_partitions(), [](const auto& entry) {
    return entry.second.reader.has_uncommitted_acks();
  });
}

void Committer::abandon_commit() {
  store_.abandon_commit();
  has_failed_ = false;
  stall_.end_wait();
}

// Returns false if there is nothing to commit.
bool Committer::start_commit(bool includes_acks) {
  std::map<TopicPartition, const Checkpoint*> checkpoints;
  pending_states_.clear();
  // A commit continues after the last partition of the previous one, so that none is starved.
  auto& partitions = partitions_.get_partitions();
  auto entry = partitions.upper_bound(last_partition_);
  for (size_t count = 0;
       count < partitions.size() && checkpoints.size() < max_partitions_per_commit;
       ++count, ++entry) {
    if (entry == partitions.end()) entry = partitions.begin();
    const TopicPartition& key = last_partition_ = entry->first;
    PartitionReader& reader = entry->second.reader;
    if (!reader.needs_commit() && !(includes_acks && reader.has_uncommitted_acks())) continue;
    checkpoints[key] = &reader.prepare_checkpoint();
    pending_states_[key] = reader.get_commit_state();
  }
  if (checkpoints.empty()) {
    if (includes_acks) abandon_commit();  // a failed commit needs no retry any more
    return false;
  }
  commit_time_ = Clock::now();
  if (includes_acks) ack_commit_time_ = commit_time_;
  if (!has_failed_)
    stall_.begin_wait(fmt::format("the coordinator of the group '{}'", store_.get_group()));
  store_.start_commit(checkpoints);
  return true;
}

void Committer::finish_commit(Duration timeout) {
  if (!store_.is_committing()) return;
  const auto errors = store_.finish_commit(timeout);
  if (!errors) return;
  has_failed_ = false;
  for (const auto& [key, error] : *errors) {
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      handle_failure(key, error);
    } else if (partitions_.get_partitions().at(key).reader.record_commit(pending_states_.at(key))) {
      commit_age_.reset_age();
    }
  }
  if (!has_failed_) stall_.end_wait();
}

void Committer::handle_failure(const TopicPartition& key, rd_kafka_resp_err_t error) {
  has_failed_ = true;
  const std::string cause =
      fmt::format("cannot commit the offset of {} for the group '{}': {}", describe_partition(key),
                  store_.get_group(), ::rd_kafka_err2str(error));
  stall_.begin_wait("the group's coordinator: " + cause);
  const bool is_denied = error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  if (!is_denied && error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return;
  // The messages of this partition must not use up the memory of the others.
  PartitionReader& reader = partitions_.get_partitions().at(key).reader;
  reader.discard_held_messages();
  reader.handle_error(cause, is_denied, Clock::now());
}

}  // namespace runnel::kafka_get
