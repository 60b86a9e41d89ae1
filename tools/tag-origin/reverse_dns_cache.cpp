#include "tools/tag-origin/reverse_dns_cache.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace runnel::tag_origin {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_thread_count = 16;
constexpr size_t max_queued_lookups = 1024;
constexpr size_t max_address_size = 45;
constexpr Duration positive_ttl = 1h;
constexpr Duration negative_ttl = 5min;
constexpr Duration queue_full_retry_delay = 1s;
constexpr Duration max_wait_per_period = 50ms;
constexpr Duration wait_budget_period = 5s;

}  // namespace

// Each lookup task shares ownership of this state. A lookup cannot be cancelled and must not delay
// the exit, so it may outlive the cache.
struct ReverseDnsCache::SharedState {
  LookupFunction lookup_name;
  std::mutex mutex;  // guards `results`
  std::condition_variable result_ready;
  StringMap<std::string> results;
  std::atomic<bool> has_results = false;  // lets find_name() skip the lock

  void run_lookup(const std::string& key, const Address& address) {
    std::string name = lookup_name(address);
    const std::scoped_lock lock(mutex);
    results.insert_or_assign(key, std::move(name));
    has_results = true;
    result_ready.notify_one();
  }
};

ReverseDnsCache::ReverseDnsCache(LookupFunction lookup_name)
    : shared_(std::make_shared<SharedState>()),
      lookup_pool_(max_thread_count, ThreadPool::ExitPolicy::detach) {
  shared_->lookup_name = std::move(lookup_name);
}

std::string_view ReverseDnsCache::find_name(std::string_view address, Clock::time_point now) {
  if (address.size() > max_address_size) return {};
  auto found = entries_.find(address);
  const bool is_new = found == entries_.end();
  if (is_new) {
    if (entries_.size() >= max_entry_count) evict_entries();
    found = entries_.emplace(address, Entry{.expiry_time = now}).first;
  }
  Entry& entry = found->second;
  entry.is_used = true;
  if (now >= entry.expiry_time) start_lookup(address, entry, now);
  if (is_new && entry.expiry_time == never) wait_for_result(address, now);
  if (shared_->has_results) apply_results(now);
  return entry.name;
}

// While its lookup is pending, `entry` does not expire, and keeps its previous name.
void ReverseDnsCache::start_lookup(std::string_view address, Entry& entry, Clock::time_point now) {
  const auto parsed = Address::parse_address(address);
  if (!parsed || lookup_pool_.get_queue_size() >= max_queued_lookups) {
    entry.expiry_time = now + (parsed ? queue_full_retry_delay : positive_ttl);
    return;
  }
  entry.expiry_time = never;
  lookup_pool_.submit_task([shared = shared_, key = std::string(address), ip = *parsed] {
    shared->run_lookup(key, ip);
  });
}

void ReverseDnsCache::wait_for_result(std::string_view address, Clock::time_point now) {
  if (now >= wait_budget_reset_time_) {
    wait_budget_ = max_wait_per_period;
    wait_budget_reset_time_ = now + wait_budget_period;
  }
  if (wait_budget_ <= Clock::duration::zero()) return;
  const auto wait_start = Clock::now();
  std::unique_lock lock(shared_->mutex);
  shared_->result_ready.wait_for(lock, wait_budget_,
                                 [&] { return shared_->results.contains(address); });
  wait_budget_ -= Clock::now() - wait_start;
}

void ReverseDnsCache::apply_results(Clock::time_point now) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->has_results = false;
  for (auto& [address, name] : std::exchange(shared_->results, {})) {
    const auto found = entries_.find(address);
    if (found == entries_.end()) continue;
    found->second.expiry_time = now + (name.empty() ? negative_ttl : positive_ttl);
    found->second.name = std::move(name);
  }
}

// Evicts the entries that have no name or were not used since the last eviction, and then arbitrary
// ones until the cache is at most half full.
void ReverseDnsCache::evict_entries() {
  std::erase_if(entries_,
                [](const auto& item) { return !item.second.is_used || item.second.name.empty(); });
  while (entries_.size() > max_entry_count / 2) entries_.erase(entries_.begin());
  for (auto& [address, entry] : entries_) entry.is_used = false;
}

}  // namespace runnel::tag_origin
