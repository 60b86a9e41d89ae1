#include "tools/hdfs-bucket/watermark/event_time_sampler.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {
namespace {

using namespace std::chrono_literals;

// One stream, with --complete-after 10m. Times are offsets from the epoch.
struct SamplerFixture {
  static constexpr Duration now = std::chrono::days(365);

  // Adds `pattern` `repeat_count` times.
  void add_events(const std::vector<Duration>& pattern, int repeat_count = 1) {
    for (int i = 0; i < repeat_count; ++i) {
      for (const Duration time : pattern) sampler.add_event_time(1, time.count());
    }
  }
  void add_intervals(size_t interval_count, const std::vector<Duration>& pattern,
                     int repeat_count = 1) {
    for (size_t i = 0; i < interval_count; ++i) {
      add_events(pattern, repeat_count);
      sampler.close_interval(now.count());
    }
  }
  StreamEventTimes take_times() { return sampler.take_batch_times(now.count()).stream_times.at(1); }
  Duration take_lagging_time() { return Duration(take_times().lagging_ms); }
  Duration take_drained_time() { return Duration(take_times().drained_ms); }

  EventTimeSampler sampler{10min, now.count()};
};

}  // namespace

TEST_CASE_METHOD(SamplerFixture, "a lagging stream has no time until five intervals confirm one") {
  add_intervals(4, {1h});
  CHECK(take_lagging_time() == 0h);
  add_intervals(1, {2h});
  CHECK(take_lagging_time() == 1h);
}

TEST_CASE_METHOD(SamplerFixture, "a burst of any size does not advance a lagging stream") {
  add_intervals(EventTimeSampler::window_size, {1h});
  add_intervals(4, {9h}, GENERATE(1, 2, 10'000));
  add_events({9h, 9h});
  CHECK(take_lagging_time() == 1h);
  add_intervals(1, {9h});
  CHECK(take_lagging_time() == 9h);
}

TEST_CASE_METHOD(SamplerFixture, "a minority of fast or slow events does not move a stream") {
  add_intervals(EventTimeSampler::window_size, {5h, 9h, 5h, 5h, 1h}, 1000);
  CHECK(take_lagging_time() == 5h);
}

TEST_CASE_METHOD(SamplerFixture, "a stream that goes back in time lags there at once") {
  add_intervals(EventTimeSampler::window_size, {9h});
  add_events({1h});
  CHECK(take_lagging_time() == 1h);
}

TEST_CASE_METHOD(SamplerFixture, "a majority of ancient events does not hold back current ones") {
  add_intervals(EventTimeSampler::window_size, {0h, 0h, now, 0h}, 1000);
  CHECK(take_lagging_time() == now);
}

TEST_CASE_METHOD(SamplerFixture, "a backlog is not advanced by a sender in the wrong time zone") {
  add_intervals(EventTimeSampler::window_size, {now - 8h, now - 8h, now - 8h, now}, 1000);
  CHECK(take_lagging_time() == now - 8h);
}

TEST_CASE_METHOD(SamplerFixture, "future events count only if there are no others") {
  add_intervals(EventTimeSampler::window_size, {now + 8h});
  CHECK(take_times() == StreamEventTimes{now.count(), now.count()});
  add_intervals(EventTimeSampler::window_size, {1h, now + 8h, now + 8h});
  add_intervals(30, {now + 8h});
  CHECK(take_times() == StreamEventTimes{3'600'000, 3'600'000});
  add_intervals(60, {now + 8h});
  CHECK(take_lagging_time() == now);
}

TEST_CASE_METHOD(SamplerFixture, "a drained stream reaches the end of the times after its last") {
  add_events({70min, 9h, 9h, 65min, 60min});
  CHECK(take_drained_time() == 70min);
  CHECK(sampler.take_batch_times(now.count()).stream_times.empty());
  add_events({5h});
  CHECK(take_drained_time() == 5h);
}

TEST_CASE_METHOD(SamplerFixture, "an idle stream is evicted, but not before its batch rolls") {
  add_intervals(EventTimeSampler::window_size, {1h});
  add_intervals(100, {});
  CHECK(take_lagging_time() == 1h);
  add_intervals(1, {});
  add_events({2h});
  CHECK(take_lagging_time() == 0h);
}

}  // namespace runnel::hdfs_bucket
