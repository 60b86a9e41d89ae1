// Accounts for the memory of incomplete TLS handshakes, and selects the ones to evict.
//
// While the budget is full, the caller starts no new handshake, so a burst of healthy clients only
// waits. To make room for those, a handshake is evicted if it is abnormally large, or if its client
// has not completed it within `min_eviction_age`. The total exceeds `max_size` only if there is a
// single handshake, or until the caller has evicted what find_excess_handshake() returns.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "common/base/clock.hpp"
#include "common/base/units.hpp"

namespace runnel::pp_listen {

template <class Handle>
class HandshakeBudget {
 public:
  static constexpr Duration min_eviction_age = std::chrono::seconds(2);
  static constexpr size_t max_normal_size = 128 * kibibyte;

  explicit HandshakeBudget(size_t max_size) : max_size_(max_size) {}

  size_t get_total_size() const { return total_size_; }
  // The last quarter is left for the handshakes that have started and still grow.
  bool is_full() const { return total_size_ > max_size_ / 4 * 3; }

  // A `size` of 0 ends the handshake. Its age counts from the first call.
  void set_size(Handle handle, size_t size, Clock::time_point now) {
    Handshake& handshake = handshakes_.try_emplace(handle, Handshake{now}).first->second;
    total_size_ += size - handshake.size;
    handshake.size = size;
    if (size == 0) handshakes_.erase(handle);
  }

  // Returns the largest handshake if the total exceeds `max_size`.
  std::optional<Handle> find_excess_handshake() const {
    if (total_size_ <= max_size_ || handshakes_.size() < 2) return std::nullopt;
    return std::ranges::max_element(handshakes_, {},
                                    [](const auto& entry) { return entry.second.size; })
        ->first;
  }

  // Returns a handshake to evict for a waiting client. One for which `has_unread_input` is true is
  // waiting for this process, so its age does not count against it.
  template <class Predicate>
  std::optional<Handle> find_stalled_handshake(Clock::time_point now,
                                               Predicate has_unread_input) const {
    for (const auto& [handle, handshake] : handshakes_) {
      if (handshake.size > max_normal_size ||
          (now - handshake.start_time >= min_eviction_age && !has_unread_input(handle)))
        return handle;
    }
    return std::nullopt;
  }

 private:
  struct Handshake {
    Clock::time_point start_time;
    size_t size = 0;
  };

  size_t max_size_;
  size_t total_size_ = 0;
  std::map<Handle, Handshake> handshakes_;
};

}  // namespace runnel::pp_listen
