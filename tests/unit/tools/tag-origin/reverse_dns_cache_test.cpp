#include "tools/tag-origin/reverse_dns_cache.hpp"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <thread>

#include "tests/support/unit_test.hpp"

namespace runnel::tag_origin {
namespace {

using namespace std::chrono_literals;

bool wait_for_name(ReverseDnsCache& cache, std::string_view expected_name, Clock::time_point now) {
  for (int attempt = 0; attempt < 10'000 && cache.find_name("192.0.2.1", now) != expected_name;
       ++attempt)
    std::this_thread::sleep_for(1ms);
  return cache.find_name("192.0.2.1", now) == expected_name;
}

}  // namespace

TEST_CASE("a name is looked up once, and again after its TTL expires") {
  const auto call_count = std::make_shared<std::atomic<int>>(0);
  ReverseDnsCache cache(
      [call_count](const Address&) { return fmt::format("name-{}", ++*call_count); });
  const auto now = Clock::now();
  CHECK(cache.find_name("not an address", now).empty());
  CHECK(wait_for_name(cache, "name-1", now));
  CHECK(cache.find_name("192.0.2.1", now + 59min) == "name-1");
  CHECK(*call_count == 1);
  CHECK(wait_for_name(cache, "name-2", now + 61min));
}

TEST_CASE("an unresponsive name server blocks no record") {
  std::promise<void> unblock_promise;
  ReverseDnsCache cache([unblocked = unblock_promise.get_future().share()](const Address&) {
    unblocked.wait();
    return "late";
  });
  const auto now = Clock::now();
  CHECK(cache.find_name("192.0.2.1", now).empty());
  size_t total_name_size = 0;
  for (size_t i = 0; i < 2 * ReverseDnsCache::max_entry_count; ++i) {
    total_name_size +=
        cache.find_name(fmt::format("10.{}.{}.{}", i >> 16, i >> 8 & 255, i & 255), now).size();
  }
  CHECK(total_name_size == 0);
  unblock_promise.set_value();
  bool has_name = false;
  for (int second = 0; second < 10'000 && !has_name; ++second) {
    std::this_thread::sleep_for(1ms);
    has_name = cache.find_name("192.0.2.1", now + std::chrono::seconds(second)) == "late";
  }
  CHECK(has_name);
}

TEST_CASE("destroying the cache does not wait for a blocked lookup") {
  struct LookupState {
    std::promise<void> started;
    std::promise<void> unblocked;
    std::atomic<bool> has_returned = false;
  };
  const auto state = std::make_shared<LookupState>();
  const std::future<void> started = state->started.get_future();
  {
    ReverseDnsCache cache([state](const Address&) {
      state->started.set_value();
      state->unblocked.get_future().wait_for(20s);
      state->has_returned = true;
      return "late";
    });
    CHECK(cache.find_name("192.0.2.1", Clock::now()).empty());
    REQUIRE(started.wait_for(20s) == std::future_status::ready);
  }
  CHECK_FALSE(state->has_returned);
  state->unblocked.set_value();
}

}  // namespace runnel::tag_origin
