// The queues through which a stage copies its records to ev-tap. The stage never waits for a tap: a
// record that finds a queue full is only counted. Without a tap, a record costs one load.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <utility>

#include "common/base/buffer.hpp"
#include "common/base/units.hpp"

namespace runnel {

enum class TapSide { input, output };

// Any thread may call it.
class Taps {
 public:
  static constexpr size_t max_queue_size = 4 * mebibyte;  // one record may exceed it

  // For a sink. Taps otherwise get the output.
  void select_input() { side_ = TapSide::input; }

  // `record` is a Record, which this library does not depend on.
  void offer_record(TapSide side, const auto& record) {
    if (!has_queues_.load(std::memory_order_relaxed)) [[likely]] {
      return;
    }
    if (side == side_) enqueue_record(record);
  }

 private:
  friend class TapQueue;

  struct QueueState {
    bool selects_marked;
    Buffer lines;
    uint64_t missed_count = 0;
  };

  [[gnu::noinline]] void enqueue_record(const auto& record) {
    const std::scoped_lock lock(mutex_);
    for (QueueState& queue : queues_) {
      if (queue.selects_marked && !record.is_marked()) continue;
      if (queue.lines.size() < max_queue_size) {
        record.write_json(queue.lines);
      } else {
        ++queue.missed_count;
      }
    }
  }

  std::atomic<bool> has_queues_ = false;
  std::atomic<TapSide> side_ = TapSide::output;
  std::mutex mutex_;
  std::list<QueueState> queues_;
};

// Gets the stage's records while it exists, or only the marked ones if `selects_marked`.
class TapQueue {
 public:
  TapQueue(Taps& taps, bool selects_marked) : taps_(taps) {
    const std::scoped_lock lock(taps_.mutex_);
    state_ = taps_.queues_.insert(taps_.queues_.end(), {selects_marked});
    taps_.has_queues_ = true;
  }
  TapQueue(const TapQueue&) = delete;
  ~TapQueue() {
    const std::scoped_lock lock(taps_.mutex_);
    taps_.queues_.erase(state_);
    taps_.has_queues_ = !taps_.queues_.empty();
  }

  // Replaces the contents of `lines` with the queued records.
  void take_lines(Buffer& lines) {
    lines.clear();
    const std::scoped_lock lock(taps_.mutex_);
    std::swap(lines, state_->lines);
  }

  // Returns the number of records that have found the queue full.
  uint64_t get_missed_count() const {
    const std::scoped_lock lock(taps_.mutex_);
    return state_->missed_count;
  }

 private:
  Taps& taps_;
  std::list<Taps::QueueState>::iterator state_;
};

}  // namespace runnel
