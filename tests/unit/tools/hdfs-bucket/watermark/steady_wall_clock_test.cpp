#include "tools/hdfs-bucket/watermark/steady_wall_clock.hpp"

#include "tests/support/log_capture.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {

TEST_CASE("a step of the wall clock counts as elapsed time only if it persists") {
  using namespace std::chrono_literals;
  const test::LogCapture log;
  SteadyWallClock clock(0, {});
  const auto read_clock = [&](Duration elapsed_time, Duration step) {
    return Duration(
        clock.read_epoch_millis((elapsed_time + step).count(), Clock::time_point(elapsed_time)));
  };
  CHECK(read_clock(1s, 0s) == 1s);
  CHECK(read_clock(2s, 24h) == 2s);
  CHECK(read_clock(3s, -1h) == 3s - 1h);
  CHECK(read_clock(4s, 0s) == 4s);

  CHECK(read_clock(1h, 24h) == 1h);
  CHECK(read_clock(75min - 1ms, 24h) == 75min - 1ms);
  CHECK(read_clock(75min, 24h) == 75min + 24h);
  CHECK(read_clock(76min, 48h) == 76min + 24h);
}

}  // namespace runnel::hdfs_bucket
