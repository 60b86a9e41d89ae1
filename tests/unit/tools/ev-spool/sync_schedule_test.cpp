#include "tools/ev-spool/sync_schedule.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::test {

using namespace std::chrono_literals;

TEST_CASE("a lone record is synced at once, and a burst when it pauses") {
  const Duration linger = GENERATE(0ms, 50ms);
  ev_spool::SyncSchedule schedule(linger);
  const Clock::time_point now(1h);
  schedule.record_read(now, 1, 100);
  CHECK(schedule.get_idle_sync_time() == now);
  schedule.record_read(now, 500, Output::block_size);
  CHECK(schedule.get_idle_sync_time() == now + std::min(linger, Linger::first_delay));
  schedule.record_idle_input();
  schedule.record_read(now + 1ms, 10, 1000);
  CHECK(schedule.get_idle_sync_time() == now + 1ms);
}

TEST_CASE("records that arrive one at a time under load share their syncs") {
  ev_spool::SyncSchedule schedule(50ms);
  Clock::time_point now(1h);
  int sync_count = 0;
  for (int record = 0; record < 10'000; ++record, now += 100us) {
    schedule.record_read(now, 1, 100);
    schedule.record_idle_input();
    CHECK_FALSE(schedule.get_idle_sync_time() > now + 50ms);
    if (schedule.get_idle_sync_time() > now) continue;
    schedule.record_sync(now, now);
    ++sync_count;
  }
  CHECK(sync_count < 30);
}

}  // namespace runnel::test
