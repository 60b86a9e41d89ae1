#include "tools/kafka-get/fetch_sizer.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {

TEST_CASE("a fetch expands to about the memory budget at any compression ratio") {
  using kafka_get::FetchSizer;
  check_property([] {
    constexpr size_t queue_memory = 14 * mebibyte;
    constexpr size_t max_size = 4 * mebibyte;
    const auto ratio = static_cast<size_t>(generate_number(1, 1 << generate_number(0, 13)));
    FetchSizer sizer(queue_memory, max_size);
    size_t fetch_size = FetchSizer::min_fetch_size;
    size_t queued_memory = 0;
    for (int fetch_count = 0; fetch_count < 50; ++fetch_count) {
      // The slowest reader leaves the queue as full as it can be at the next fetch.
      queued_memory += fetch_size * ratio;
      const size_t consumed_memory = queued_memory - std::min(queued_memory, queue_memory);
      queued_memory -= consumed_memory;
      sizer.add_consumed_memory(consumed_memory);
      fetch_size = sizer.add_response(fetch_size);
      expect_true(fetch_size * ratio <= FetchSizer::memory_budget, "the budget holds");
    }
    expect_true(fetch_size == max_size || fetch_size * ratio > FetchSizer::memory_budget / 2,
                "the budget is used");
  });
}

}  // namespace runnel::test
