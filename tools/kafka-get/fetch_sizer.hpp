// Chooses fetch.max.bytes so that one response expands to about `memory_budget`. librdkafka
// decompresses a whole response before it checks its queue limits, and a repetitive batch can
// expand several thousand times.
//
// The expansion is estimated from above: all that was consumed, plus a full prefetch queue, over
// the bytes that were fetched. The size thus starts at one batch, and doubles with each fetch until
// the estimate converges.
#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/units.hpp"

namespace runnel::kafka_get {

class FetchSizer {
 public:
  static constexpr size_t memory_budget = 32 * mebibyte;
  // A broker returns the first batch even if it is larger.
  static constexpr size_t min_fetch_size = kibibyte;

  // `queue_memory` is the memory of a full prefetch queue.
  FetchSizer(size_t queue_memory, size_t max_fetch_size)
      : queue_memory_(queue_memory), max_fetch_size_(max_fetch_size) {}

  void add_consumed_memory(size_t size) { consumed_memory_ += size; }

  // Call it for a response once the queue has had room again. Returns the next fetch size.
  size_t add_response(size_t size) {
    fetched_bytes_ += size;
    const size_t fetch_size = memory_budget * fetched_bytes_ / (consumed_memory_ + queue_memory_);
    // Old responses lose their weight, so that the size follows a change in the data.
    if (consumed_memory_ > memory_budget || fetched_bytes_ > memory_budget) {
      consumed_memory_ /= 2;
      fetched_bytes_ /= 2;
    }
    return std::min(std::max(fetch_size, min_fetch_size), max_fetch_size_);
  }

 private:
  size_t queue_memory_;
  size_t max_fetch_size_;
  size_t consumed_memory_ = 0;
  size_t fetched_bytes_ = 0;
};

}  // namespace runnel::kafka_get
