// A cache of host names by IP address, filled by lookups on a thread pool.
//
// A record is passed on without a name if its lookup is still running. So that a responsive name
// server can still supply the name for a sender's first record, find_name() waits for the lookup of
// a new address, but for at most 50 ms in total in each period of 5 s.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/net/address.hpp"
#include "common/process/thread_pool.hpp"

namespace runnel::tag_origin {

class ReverseDnsCache {
 public:
  // Returns "" if the address has no name, and does not throw. It may block for any time: the
  // destructor of the cache does not wait for it.
  using LookupFunction = std::function<std::string(const Address&)>;

  static constexpr size_t max_entry_count = 65'536;

  explicit ReverseDnsCache(LookupFunction lookup_name);

  // Returns "" if `address` is not an IP address, has no name, or is still being looked up. The
  // result is valid until the next call.
  std::string_view find_name(std::string_view address, Clock::time_point now);

 private:
  struct SharedState;
  struct Entry {
    std::string name;
    Clock::time_point expiry_time;
    bool is_used = true;  // since the last eviction
  };

  void start_lookup(std::string_view address, Entry& entry, Clock::time_point now);
  void wait_for_result(std::string_view address, Clock::time_point now);
  void apply_results(Clock::time_point now);
  void evict_entries();

  std::shared_ptr<SharedState> shared_;
  ThreadPool lookup_pool_;
  StringMap<Entry> entries_;
  Clock::duration wait_budget_{};
  Clock::time_point wait_budget_reset_time_;
};

}  // namespace runnel::tag_origin
