// The entries of one topic that are not in librdkafka's hands: those that failed, and those that
// wait behind them. They are sent in rounds, in input order. A round starts only when nothing of
// the topic is in flight.
//
// Kafka fails a whole batch for one invalid record. The next round then has half as many entries
// as failed, until one fails alone. After any other error, a round has one entry, as a probe. Each
// round without a failure doubles the size again.
#pragma once

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "tools/kafka-put/in_flight_queue.hpp"

namespace runnel::kafka_put {

inline bool is_size_error(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

// Returns whether one record of the batch can cause `error`.
inline bool is_batch_error(rd_kafka_resp_err_t error) {
  return is_size_error(error) || error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         error == RD_KAFKA_RESP_ERR_INVALID_MSG;
}

class RetryQueue {
 public:
  struct Failure {
    Entry* entry;
    rd_kafka_resp_err_t error;
  };

  bool empty() const { return held_entries_.empty() && failures_.empty(); }
  const std::vector<Failure>& get_failures() const { return failures_; }

  // `entry` must be later than all that are held.
  void hold_entry(Entry& entry) { held_entries_.push_back(&entry); }
  void add_failure(Entry& entry, rd_kafka_resp_err_t error) {
    failures_.push_back({&entry, error});
  }

  // Holds the failed entries for the next round. Returns instead the one that Kafka has rejected
  // alone, if there is one. Call it when nothing is in flight.
  std::optional<Failure> finish_round() {
    if (failures_.empty()) return std::nullopt;
    std::optional<Failure> invalid;
    const auto has_batch_error = [](const Failure& failure) {
      return is_batch_error(failure.error);
    };
    const size_t suspect_count = std::ranges::count_if(failures_, has_batch_error);
    if (suspect_count == 1) {
      invalid = *std::ranges::find_if(failures_, has_batch_error);
      std::erase_if(failures_, has_batch_error);
    } else {
      round_size_ = std::max<size_t>(suspect_count / 2, 1);
    }
    for (const Failure& failure : failures_) held_entries_.push_back(failure.entry);
    if (!failures_.empty()) std::ranges::sort(held_entries_, {}, &Entry::sequence_number);
    failures_.clear();
    return invalid;
  }

  // Passes the entries of a round to `try_send`, a bool(Entry&), until it returns false.
  template <class Sender>
  void send_round(Sender try_send) {
    for (size_t count = 0; count < round_size_ && !held_entries_.empty() && failures_.empty();
         ++count) {
      if (!try_send(*held_entries_.front())) return;
      held_entries_.pop_front();
    }
    round_size_ = std::min(round_size_ * 2, max_round_size);
  }

  // Removes and returns the held entries whose sequence numbers are below `end`.
  std::vector<Entry*> take_held_entries(uint64_t end) {
    const auto last = std::ranges::lower_bound(held_entries_, end, {}, &Entry::sequence_number);
    std::vector<Entry*> entries(held_entries_.begin(), last);
    held_entries_.erase(held_entries_.begin(), last);
    return entries;
  }

 private:
  static constexpr size_t max_round_size = 1U << 20;

  std::deque<Entry*> held_entries_;
  std::vector<Failure> failures_;
  size_t round_size_ = max_round_size;
};

}  // namespace runnel::kafka_put
