// Decides from the events of one connection whether the client is waiting for that broker.
//
// A wait starts with a connection attempt or a request, and ends with a response. It continues
// across failures for as long as the client retries. A client that stops retrying no longer needs
// the broker, for example because its partitions have new leaders.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/clock.hpp"

namespace runnel::kafka {

// The values are those of Kafka's protocol.
enum class ApiKey : int16_t {
  produce = 0,
  fetch = 1,
  join_group = 11,
  sync_group = 14,
};

class BrokerConnection {
 public:
  // The longest pause between a failure and the next attempt of a client that still retries.
  static constexpr Duration max_retry_pause = std::chrono::seconds(3);

  void record_connecting(Clock::time_point now) {
    start_wait(now);
    is_connecting_ = true;
  }

  void record_connected() {
    is_connecting_ = false;
    wait_start_ = never;
  }

  void record_disconnected(Clock::time_point now) {
    if (is_busy()) failure_time_ = now;
    is_connecting_ = false;
    requests_.clear();
  }

  void record_request(ApiKey api_key, Clock::time_point now) {
    start_wait(now);
    requests_.push_back(api_key);
  }

  // `is_success` is false if the request timed out, or failed without a response.
  void record_response(ApiKey api_key, bool is_success, Clock::time_point now) {
    const auto request = std::ranges::find(requests_, api_key);
    if (request == requests_.end()) return;
    requests_.erase(request);
    if (!is_success) {
      failure_time_ = now;
    } else if (!is_connecting_) {  // a response during a login does not show that it will succeed
      wait_start_ = requests_.empty() ? never : now;
    }
  }

  bool has_requests() const { return !requests_.empty(); }

  // Returns the start of the current wait, or nullopt. It excludes `fetch_wait`, for which a broker
  // holds a Fetch request, and a rebalance, which waits for the other members of the group.
  std::optional<Clock::time_point> get_wait_start(Duration fetch_wait,
                                                  Clock::time_point now) const {
    if (!is_waiting(now)) return std::nullopt;
    if (requests_.empty()) return wait_start_;
    const ApiKey oldest = requests_.front();
    if (oldest == ApiKey::join_group || oldest == ApiKey::sync_group) return std::nullopt;
    return wait_start_ + (oldest == ApiKey::fetch ? fetch_wait : Duration::zero());
  }

 private:
  bool is_busy() const { return is_connecting_ || !requests_.empty(); }
  bool is_waiting(Clock::time_point now) const {
    return wait_start_ != never && (is_busy() || now < failure_time_ + max_retry_pause);
  }
  void start_wait(Clock::time_point now) {
    if (!is_waiting(now)) wait_start_ = now;
  }

  std::deque<ApiKey> requests_;  // sent, and not yet answered
  bool is_connecting_ = false;
  Clock::time_point wait_start_ = never;
  Clock::time_point failure_time_;
};

}  // namespace runnel::kafka
