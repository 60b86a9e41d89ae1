#include "common/process/retry_policy.hpp"

#include <vector>

#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("retry delays double up to the maximum, after the immediate retries") {
  constexpr RetryPolicy policy{Duration(100), Duration(500), 1};
  std::vector<int64_t> delays;
  const int result = policy.retry_with_backoff(
      [&] {
        if (delays.size() < 6) throw RetryableError("unavailable");
        return 42;
      },
      [&](const RetryableError&, Duration delay) { delays.push_back(delay.count()); });
  CHECK(result == 42);
  CHECK(delays == std::vector<int64_t>{0, 100, 200, 400, 500, 500});
  CHECK(policy.get_delay(UINT64_MAX) == Duration(500));
}

TEST_CASE("retrying stops at any other error, or when the wait throws") {
  constexpr RetryPolicy policy{Duration(100), Duration(500)};
  const auto abort_retries = [](const RetryableError&, Duration) { throw UsageError("abort"); };
  CHECK_THROWS_AS(policy.retry_with_backoff([] { throw FatalError("fatal"); }, abort_retries),
                  FatalError);
  CHECK_THROWS_AS(policy.retry_with_backoff([] { throw RetryableError("down"); }, abort_retries),
                  UsageError);
}

}  // namespace runnel::test
