// The state machine that reads one partition. It does no I/O: it requests fetch offsets and log
// ranges from its owner, and gets the time as an argument.
//
// A log can be truncated and grow again, or its topic can be recreated, and librdkafka then
// continues at the same offset with no error. So the reader verifies its newest anchor before it
// reads: at its start, and whenever its fetches may have been interrupted. After a mismatch it
// resumes behind the newest anchor that the log still has.
//
// It holds each message until a stored checkpoint covers it; see checkpoint.hpp.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "common/process/data_loss.hpp"
#include "tools/kafka-get/anchor_search.hpp"
#include "tools/kafka-get/checkpoint.hpp"
#include "tools/kafka-get/log_range.hpp"
#include "tools/kafka-get/message_writer.hpp"

namespace runnel::kafka_get {

struct FetchedMessage {
  int64_t offset = 0;
  size_t size = 0;  // of the key and the value
  int32_t broker_id = -1;
  KafkaMessage handle;
};

class PartitionReader {
 public:
  using AnchorFunction = RecordAnchor (*)(const FetchedMessage&);

  // A fetch after this much silence may come from another log. At the end of a log, one failed
  // fetch is enough. Before the end, a partition also waits for its turn among the others. If
  // that takes longer, the limit doubles with each verification that no message has followed.
  static constexpr Duration max_silence_at_end{1000};
  static constexpr Duration max_silence_before_end{5000};
  // Detects a log that has grown back to exactly its previous length.
  static constexpr Duration idle_verify_interval{30'000};
  static constexpr Duration error_retry_delay{2000};

  struct Start {
    Checkpoint checkpoint;
    int64_t next_offset = 0;  // this process has already written the records before it
  };
  // Returns nullopt to be called again later, with the same range.
  using StartFunction = std::function<std::optional<Start>(const LogRange&)>;

  // A checkpoint whose commit is in progress or complete.
  struct CommitState {
    int64_t acked_offset = -1;
    uint64_t anchored_position = 0;  // of the newest anchor
    uint64_t revision = 0;
  };

  struct Size {
    size_t message_count = 0;
    size_t byte_count = 0;
  };

  // `name` identifies the partition in messages.
  PartitionReader(std::string name, DataLossReporter& data_loss, LogRangeQuery query,
                  StartFunction get_start, AnchorFunction make_anchor);

  // Requests to the owner. A fetch request discards all that was prefetched.
  std::optional<LogRangeQuery> take_range_query() { return std::exchange(range_query_, {}); }
  std::optional<int64_t> take_fetch_request() { return std::exchange(fetch_request_, {}); }

  void handle_range(const LogRange& range, Clock::time_point now);
  void handle_message(FetchedMessage message, Clock::time_point now);
  void handle_end_of_log(int64_t offset, Clock::time_point now);
  void handle_out_of_range();
  // Retries after `error_retry_delay`. The error remains until the reader makes progress.
  void handle_error(std::string error, bool is_permanent, Clock::time_point now);
  // Call it when messages were discarded, or may not have been fetched for a while.
  void handle_interruption(Clock::time_point now);
  void handle_timers(Clock::time_point now);

  // Returns the checkpoint that covers all held messages. Requires is_started().
  const Checkpoint& prepare_checkpoint();
  CommitState get_commit_state() const;
  // Returns whether the committed offset has changed.
  bool record_commit(const CommitState& state) {
    return std::exchange(committed_, state).acked_offset != state.acked_offset;
  }
  // Returns whether messages or a new start wait for a commit, as opposed to acks only.
  bool needs_commit() const;
  bool has_uncommitted_acks() const;
  void apply_acks(const Positions& acks);

  // Calls `write_message(message, stream, position)` for each held message that the stored
  // checkpoint covers, until it returns false.
  template <class Writer>
  void write_messages(const Writer& write_message) {
    for (bool has_room = true; has_room && !held_.empty(); held_.pop_front()) {
      const FetchedMessage& message = held_.front();
      const uint64_t position = checkpoint_.get_position(message.offset);
      if (position > committed_.anchored_position) return;
      prefetch_held_messages();
      has_room = write_message(message, checkpoint_.stream, position);
      written_offset_ = message.offset + 1;
      written_position_ = position;
      held_bytes_ -= message.size;
    }
  }
  // The messages are fetched again after the next handle_interruption().
  void discard_held_messages();

  bool is_started() const { return !get_start_; }
  bool is_waiting_for_range() const { return state_ == State::locating && !range_; }
  bool has_reached_end() const { return has_reached_end_; }
  const std::string& get_error() const { return error_; }
  bool has_permanent_error() const { return is_error_permanent_; }
  Size get_held_size() const { return {held_.size(), held_bytes_}; }
  // Of the messages that have arrived since prepare_checkpoint().
  Size get_uncovered_size() const { return uncovered_size_; }
  StreamId get_stream() const { return checkpoint_.stream; }
  uint64_t get_written_position() const { return written_position_; }
  int64_t get_unwritten_offset() const {
    return held_.empty() ? next_offset_ : held_.front().offset;
  }

 private:
  enum class State { locating, verifying, reading, failed };

  bool is_fetching() const;
  bool has_been_silent(Clock::time_point now) const;
  void request_range();
  void begin_verification(Clock::time_point now);
  void handle_probe(std::optional<AnchorSearch::ProbeResult> result, Clock::time_point now);
  void continue_verification(std::optional<int64_t> fetch_offset);
  void apply_search_result();
  void resume_reading(std::optional<int64_t> fetch_offset);
  bool accept_offset(const FetchedMessage& message, Clock::time_point now);
  void rewind_to(int64_t offset);
  void anchor_held_messages();
  // A message waits for a commit, so it has left the CPU cache by the time that it is written.
  void prefetch_held_messages() const {
    constexpr size_t cache_line_size = 64;
    if (held_.size() <= 8 || held_[4].handle == nullptr) return;
    const auto prefetch_bytes = [](const void* data, size_t size) {
      for (size_t offset = 0; offset < std::min<size_t>(size, 512); offset += cache_line_size)
        __builtin_prefetch(static_cast<const char*>(data) + offset);
    };
    prefetch_bytes(held_[8].handle.get(), 2 * sizeof(rd_kafka_message_t));
    prefetch_bytes(held_[4].handle->payload, held_[4].handle->len);
  }
  void skip_empty_offsets();
  void clear_error();

  std::string name_;
  DataLossReporter& data_loss_;
  StartFunction get_start_;  // null once the reader has started
  AnchorFunction make_anchor_;
  State state_ = State::locating;
  std::optional<LogRangeQuery> range_query_;
  std::optional<int64_t> fetch_request_;
  std::optional<LogRange> range_;  // for the current verification only
  AnchorSearch search_;
  bool needs_compaction_ = false;

  Checkpoint checkpoint_;
  uint64_t revision_ = 0;  // counts the changes to `checkpoint_` that need a prompt commit
  CommitState committed_;
  std::deque<FetchedMessage> held_;
  size_t held_bytes_ = 0;
  Size uncovered_size_;
  int64_t low_offset_ = 0;      // the start of the log, when it was last queried
  int64_t next_offset_ = 0;     // every record before it is written or held
  int64_t written_offset_ = 0;  // the offset after the last written record
  uint64_t written_position_ = 0;
  int64_t replay_end_offset_ = INT64_MAX;  // of the newest anchor, until a replay has passed it

  int32_t broker_id_ = -1;  // the sender of the last message
  Clock::time_point activity_time_;
  unsigned silence_count_ = 0;
  bool is_at_end_ = false;
  bool has_reached_end_ = false;
  std::string error_;
  bool is_error_permanent_ = false;
};

}  // namespace runnel::kafka_get
