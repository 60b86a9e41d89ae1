#include "common/process/shutdown.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("shutdown deadlines count from the first request") {
  using std::chrono::seconds;
  ShutdownToken shutdown(seconds(60));
  CHECK_FALSE(shutdown.is_requested());
  CHECK(shutdown.get_deadline(ShutdownPhase::service) == never);

  const Clock::time_point first_request{seconds(100)};
  CHECK(shutdown.request_shutdown(first_request) == first_request);
  CHECK(shutdown.request_shutdown(first_request + seconds(5)) == first_request);
  CHECK(shutdown.is_requested());
  CHECK(shutdown.get_deadline(ShutdownPhase::service) == first_request + seconds(30));
  CHECK(shutdown.get_deadline(ShutdownPhase::pipeline) == first_request + seconds(45));
}

}  // namespace runnel::test
