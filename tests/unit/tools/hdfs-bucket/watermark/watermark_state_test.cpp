#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {

TEST_CASE("the maximum event time never decreases, and never passes the wall clock") {
  WatermarkState state;
  state.update_max_event_time(100, 1000);
  state.update_max_event_time(100, 2000);
  state.update_max_event_time(50, 3000);
  CHECK(state.max_event_time_ms == 100);
  CHECK(state.max_event_time_updated_at_ms == 1000);
  state.update_max_event_time(9000, 4000);
  CHECK(state.max_event_time_ms == 4000);
  CHECK(state.max_event_time_updated_at_ms == 4000);
}

TEST_CASE("the idle watermark advances from the maximum event time with the wall clock") {
  WatermarkState state;
  CHECK(state.compute_idle_watermark(1000) == 0);
  state.update_max_event_time(100, 1000);
  CHECK(state.compute_idle_watermark(1000) == 100);
  CHECK(state.compute_idle_watermark(1250) == 350);
  CHECK(state.compute_idle_watermark(900) == 100);
}

TEST_CASE("the root's watermark is the minimum of the idle watermark and those of all sources") {
  WatermarkState state;
  state.update_max_event_time(500, 1000);
  CHECK(state.compute_watermark(1000) == 500);
  state.source_watermarks[1] = {700};
  CHECK(state.compute_watermark(1000) == 500);
  state.source_watermarks[2] = {300};
  state.source_watermarks[3] = {400};
  CHECK(state.compute_watermark(1000) == 300);
}

TEST_CASE("an open directory keeps its latest end time") {
  WatermarkState state;
  for (const int64_t end_ms : {200, 300, 100}) state.add_open_directory("day", end_ms);
  CHECK(state.open_directories == std::map<std::string, int64_t>{{"day", 300}});
}

TEST_CASE("the event times of a batch update those of earlier batches") {
  WatermarkState state;
  state.add_batch_times({{{7, {100, 200}}}, 1000}, {{7, 1}});
  CHECK(state.max_event_time_ms == 100);

  SECTION("a batch without an estimate does not advance a lagging stream") {
    state.add_batch_times({{{7, {0, 900}}}, 1000}, {{7, 2}});
    CHECK(state.stream_times.at(7) == StreamEventTimes{100, 900});
    CHECK(state.max_event_time_ms == 100);
  }
  SECTION("a batch without an estimate lowers a stream that has gone back") {
    state.add_batch_times({{{7, {0, 50}}}, 1000}, {{7, 2}});
    CHECK(state.stream_times.at(7) == StreamEventTimes{50, 50});
  }
  SECTION("a stream that another writer has published is ignored") {
    const WatermarkState before = state;
    state.add_batch_times({{{7, {300, 400}}}, 1000}, {{8, 1}});
    CHECK(state == before);
  }
}

TEST_CASE("the least recent known sources are evicted") {
  WatermarkState state;
  for (uint64_t source_id = 1; source_id <= WatermarkState::max_known_sources + 1; ++source_id)
    state.add_known_sources({1, source_id}, static_cast<int64_t>(source_id) * 86'400'000);
  CHECK(state.known_sources.size() == WatermarkState::max_known_sources);
  CHECK(state.known_sources.contains(1));
  CHECK(!state.known_sources.contains(2));
}

}  // namespace runnel::hdfs_bucket
