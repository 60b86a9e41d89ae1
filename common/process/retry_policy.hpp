// Exponential backoff, for every operation that is retried while a service is unavailable.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"

namespace runnel {

struct RetryPolicy {
  Duration initial_delay;
  Duration max_delay;
  uint64_t immediate_retry_count = 0;  // the first retries have no delay

  // Returns the delay after `failure_count` consecutive failures, where `failure_count` >= 1.
  constexpr Duration get_delay(uint64_t failure_count) const {
    if (failure_count <= immediate_retry_count) return Duration::zero();
    const uint64_t doublings = std::min<uint64_t>(failure_count - immediate_retry_count - 1, 20);
    return std::min(initial_delay * (int64_t{1} << doublings), max_delay);
  }

  // Calls `operation` until it does not throw RetryableError, and returns its result. After each
  // failure it calls `wait_before_retry(error, delay)`, which waits, or throws to stop retrying.
  template <class Operation, class Wait>
  auto retry_with_backoff(const Operation& operation, const Wait& wait_before_retry) const {
    for (uint64_t failure_count = 1;; ++failure_count) {
      try {
        return operation();
      } catch (const RetryableError& error) {
        wait_before_retry(error, get_delay(failure_count));
      }
    }
  }
};

}  // namespace runnel
