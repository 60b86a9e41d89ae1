#include "common/stream/linger.hpp"

#include "tests/support/property.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

using namespace std::chrono_literals;

// A source on a simulated clock, whose rounds take no time.
struct LingerScenario {
  // Runs a round once `idle_time` has passed after the delay, and returns the next delay.
  Clock::duration run_round(Clock::duration idle_time, uint64_t event_count,
                            double fill_ratio = 0) {
    now = std::max(now, linger.get_next_round_time()) + idle_time;
    linger.begin_round(now);
    totals.event_count += event_count;
    totals.byte_count += event_count * event_size;
    linger.end_round(now, totals, fill_ratio);
    return linger.get_next_round_time() - now;
  }

  // Runs 20 rounds of events that arrive every `gap`, and returns the last delay.
  Clock::duration run_steady_load(Clock::duration gap, uint64_t buffer_event_count = UINT64_MAX) {
    Clock::duration delay{};
    for (int round = 0; round < 20; ++round) {
      const uint64_t event_count = std::max<int64_t>(delay / gap, 1);
      delay = run_round(std::max(gap - delay, Clock::duration()), event_count,
                        static_cast<double>(event_count) / static_cast<double>(buffer_event_count));
    }
    return delay;
  }

  Linger linger{75ms};
  Linger::Totals totals;
  uint64_t event_size = 100;
  Clock::time_point now{1h};
};

}  // namespace

TEST_CASE_METHOD(LingerScenario, "a steady load raises the delay to its maximum") {
  CHECK(run_steady_load(300us) == 75ms);
}

TEST_CASE_METHOD(LingerScenario, "a maximum of zero never delays") {
  linger = Linger(0ms);
  CHECK(run_steady_load(300us) == 0ms);
}

TEST_CASE_METHOD(LingerScenario, "events that come alone are not delayed, even after a load") {
  CHECK(run_steady_load(5ms) == 0ms);
  run_steady_load(300us);
  CHECK(run_round(100ms, 20) == 0ms);
  run_steady_load(300us);
  CHECK(run_round(1ms, 1) == 0ms);
}

TEST_CASE_METHOD(LingerScenario, "a sender that waits for each batch gets a short delay") {
  const uint64_t batch_size = GENERATE(1U, 100U);
  for (int round = 0; round < 20; ++round)
    CHECK(run_round(50us, batch_size) <= Linger::first_delay);
}

TEST_CASE_METHOD(LingerScenario,
                 "batches of varying size do not raise the delay of such a sender") {
  for (uint64_t round = 0; round < 50; ++round) CHECK(run_round(50us, 3 + round % 2) <= 8ms);
}

TEST_CASE_METHOD(LingerScenario, "a full prefetch queue is not left waiting") {
  event_size = 10;
  run_steady_load(300us);
  Clock::duration delay{};
  for (int round = 0; round < 10; ++round) delay = run_round(0ms, 13'000);
  CHECK(delay == 0ms);
}

TEST_CASE_METHOD(LingerScenario, "the delay is cut to the time in which a buffer fills") {
  CHECK(run_steady_load(100us, 100) == 10ms);
  CHECK(run_steady_load(1us, 100) == 0ms);
}

TEST_CASE_METHOD(LingerScenario, "the delay is cut so that a round stays small") {
  event_size = Linger::max_round_size / 64;
  CHECK(run_steady_load(250us) == 16ms);
}

TEST_CASE_METHOD(LingerScenario, "no input makes the delay exceed its maximum") {
  check_property([&] {
    const auto delay =
        run_round(std::chrono::microseconds(generate_number(0, 3000)), generate_number(0, 5000),
                  static_cast<double>(generate_number(0, 20)) / 10);
    expect_true(delay >= 0ms && delay <= 75ms, "the delay is in range");
  });
}

}  // namespace runnel::test
