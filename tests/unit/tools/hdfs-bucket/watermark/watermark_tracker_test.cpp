#include "tools/hdfs-bucket/watermark/watermark_tracker.hpp"

#include <deque>
#include <random>
#include <set>

#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {
namespace {

using namespace std::chrono_literals;
using Directories = std::vector<std::string>;

constexpr uint64_t source_a = 0xA;
constexpr uint64_t source_b = 0xB;

// The state of one root with hourly directories named "0", "1", ..., --complete-after 10m, and a
// simulated clock. Times are offsets from the start of hour 0. The clock starts a year later, as in
// a replay.
struct WatermarkSimulation {
  static int64_t to_epoch_millis(Duration offset) { return (1'000'000h + offset).count(); }

  // Does what a commit does to the state, for a batch with one record for each of `event_times`.
  // The last is the stream's time once it is drained, and the one before it while it lags.
  void publish_events(StreamId stream, const std::vector<Duration>& event_times) {
    for (const Duration time : event_times) {
      const auto hour = std::chrono::floor<std::chrono::hours>(time);
      state.add_open_directory(std::to_string(hour.count()), to_epoch_millis(hour + 1h));
    }
    const Duration lagging_time = event_times.at(std::max<size_t>(event_times.size(), 2) - 2);
    const StreamEventTimes times{to_epoch_millis(std::min(lagging_time, now)),
                                 to_epoch_millis(std::min(event_times.back(), now))};
    published[stream] += event_times.size();
    state.add_batch_times({{{stream, times}}, to_epoch_millis(now)}, published);
  }

  WatermarkPlan plan_update(std::vector<BacklogReport> reports) {
    return tracker.plan_update(state, published,
                               {to_epoch_millis(now), std::move(reports), is_attached});
  }

  // Plans an update, and applies it if the plan requires a commit.
  WatermarkPlan poll_sources(std::vector<BacklogReport> reports) {
    WatermarkPlan plan = plan_update(std::move(reports));
    if (plan.should_commit) REQUIRE(tracker.apply_plan(plan, state));
    return plan;
  }

  Directories complete_directories(std::vector<BacklogReport> reports) {
    return poll_sources(std::move(reports)).due_directories;
  }

  Duration forget_after = std::chrono::days(7);
  Duration now = std::chrono::days(365);
  WatermarkTracker tracker{{10min, forget_after, 60s}, "host-1"};
  bool is_attached = true;
  WatermarkState state;
  Positions published;
};

BacklogReport make_idle_report(uint64_t source_id) { return {source_id}; }

BacklogReport make_lagging_report(uint64_t source_id, StreamId stream, uint64_t end_position = 1000,
                                  uint64_t acked_position = 0) {
  return {source_id, false, {{stream, acked_position, end_position}}};
}

}  // namespace

TEST_CASE("a directory is due exactly when the watermark is --complete-after past its end") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 70min - 1ms, 70min - 1ms});
  CHECK(root.complete_directories({make_lagging_report(source_a, 1)}).empty());
  root.publish_events(1, {70min, 70min});
  CHECK(root.complete_directories({make_lagging_report(source_a, 1)}) == Directories{"0"});
  CHECK(!root.state.open_directories.contains("0"));
  CHECK(root.state.open_directories.contains("1"));
  CHECK(root.complete_directories({make_lagging_report(source_a, 1)}).empty());
}

TEST_CASE("the last event of a drained stream advances the watermark by itself") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h});
  SECTION("the report does not list the stream") {
    CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
  }
  SECTION("the stream was published up to its end position after the report") {
    CHECK(root.complete_directories({make_lagging_report(source_a, 1, 2)}) == Directories{"0"});
  }
}

TEST_CASE("events from the future complete nothing before the wall clock reaches it") {
  WatermarkSimulation root{.now = 65min};
  root.publish_events(1, {30min, 9h, 9h});
  CHECK(root.complete_directories({make_idle_report(source_a)}).empty());
  root.now = 70min;
  CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
}

TEST_CASE("the slowest lagging stream of a source determines its watermark") {
  WatermarkSimulation root;
  const BacklogReport report{source_a, false, {{1, 0, 1000}, {2, 0, 1000}}};
  root.publish_events(1, {30min, 90min, 5h, 5h});
  CHECK(root.complete_directories({report}).empty());  // stream 2 is unread
  root.publish_events(2, {75min, 75min});
  CHECK(root.complete_directories({report}) == Directories{"0"});
  CHECK(root.complete_directories({make_lagging_report(source_a, 1)}) == Directories{"1"});
}

TEST_CASE("the stored watermark of another writer's source blocks a directory") {
  WatermarkSimulation root;
  root.publish_events(2, {20min, 20min});
  root.poll_sources({make_lagging_report(source_b, 2)});
  CHECK(root.state.source_watermarks.at(source_b) ==
        SourceWatermark{root.to_epoch_millis(20min), root.to_epoch_millis(root.now), "host-1"});
  root.publish_events(1, {5h, 5h});
  CHECK(root.complete_directories({make_idle_report(source_a)}).empty());

  SECTION("until that source catches up") {
    CHECK(root.complete_directories({make_idle_report(source_b)}) == Directories{"0"});
  }
  SECTION("until --forget-after has passed") {
    root.now += root.forget_after;
    CHECK(root.complete_directories({make_idle_report(source_a)}).empty());
    root.now += 1ms;
    CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0", "5"});
    CHECK(!root.state.source_watermarks.contains(source_b));
  }
}

TEST_CASE("the last directory of an idle source completes at the rate of the wall clock") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 40min});
  CHECK(root.complete_directories({make_idle_report(source_a)}).empty());
  root.now += 30min - 1ms;
  CHECK(root.complete_directories({make_idle_report(source_a)}).empty());
  root.now += 1ms;
  CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
}

TEST_CASE("the wall clock does not advance a stream that lags") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 40min});
  for (int i = 0; i < 5; ++i, root.now += 24h) {
    CHECK(root.complete_directories({make_lagging_report(source_a, 1)}).empty());
  }
}

TEST_CASE("a final report removes its source only if no stream lags") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 40min});
  root.poll_sources({{source_a, true, {{1, 0, 3}}}});
  CHECK(root.state.source_watermarks.contains(source_a));
  root.publish_events(1, {50min});
  CHECK(root.complete_directories({{source_a, true, {{1, 0, 3}}}}).empty());
  CHECK(root.state.source_watermarks.empty());
}

TEST_CASE("a busy stream that keeps up with its producer does not block a directory") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h, 5h});
  CHECK(root.complete_directories({make_lagging_report(source_a, 2, 100)}).empty());
  // The target stays at 100 while the end position grows.
  CHECK(root.complete_directories({make_lagging_report(source_a, 2, 200, 99)}).empty());

  SECTION("dropped records reach the target through acks") {
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 300, 100)}) ==
          Directories{"0"});
  }
  SECTION("marked records reach the target by being published") {
    root.published[2] = 100;
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 300)}) == Directories{"0"});
  }
  SECTION("the watermark is the idle watermark of the earlier report, not the current one") {
    root.now += 24h;
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 300, 100)}) ==
          Directories{"0"});
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 400, 299)}).empty());
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 400, 300)}) ==
          Directories{"5"});
  }
  SECTION("old event times do not matter once the target is reached") {
    root.publish_events(2, {20min, 21min});
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 300, 99)}).empty());
    CHECK(root.complete_directories({make_lagging_report(source_a, 2, 300, 100)}) ==
          Directories{"0"});
  }
}

TEST_CASE("a stream without an id never reaches a target") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h, 5h});
  CHECK(root.complete_directories({make_lagging_report(source_a, 0, 100)}).empty());
  CHECK(root.complete_directories({make_lagging_report(source_a, 0, 200, 100)}).empty());
}

TEST_CASE("an unknown end position is replaced as the target by the next known one") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h, 5h});
  root.poll_sources({make_lagging_report(source_a, 2, BacklogReport::unknown_end)});
  CHECK(root.complete_directories({make_lagging_report(source_a, 2, 100, 50)}).empty());
  CHECK(root.complete_directories({make_lagging_report(source_a, 2, 200, 100)}) ==
        Directories{"0"});
}

TEST_CASE("a plan is rejected if another writer lowers the watermark before it is applied") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 90min, 5h, 5h});
  const WatermarkPlan plan = root.plan_update({make_idle_report(source_a)});
  REQUIRE(plan.due_directories == Directories{"0", "1"});
  const auto try_apply_plan = [&](Duration other_watermark) {
    root.state.source_watermarks[source_b] = {root.to_epoch_millis(other_watermark),
                                              root.to_epoch_millis(root.now)};
    WatermarkState draft = root.state;
    return root.tracker.apply_plan(plan, draft);
  };
  CHECK(try_apply_plan(130min));
  CHECK(!try_apply_plan(130min - 1ms));
  CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
}

TEST_CASE("an idle source is committed only to renew its watermark") {
  const auto [forget_after, renewal_interval] =
      GENERATE(std::pair<Duration, Duration>(24h, 5min), std::pair<Duration, Duration>(8min, 2min));
  WatermarkSimulation root{.forget_after = forget_after};
  root.publish_events(1, {1min, 1min});
  CHECK(root.poll_sources({make_idle_report(source_a)}).should_commit);
  root.now += renewal_interval;
  CHECK(!root.poll_sources({make_idle_report(source_a)}).should_commit);
  root.now += 1ms;
  CHECK(root.poll_sources({make_idle_report(source_a)}).should_commit);
  CHECK(!root.poll_sources({make_idle_report(source_a)}).should_commit);
}

TEST_CASE("a source's watermark is committed at once if other writers would act on it") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 69min, 69min});
  root.poll_sources({make_idle_report(source_a), make_lagging_report(source_b, 2)});
  root.now += 1min;

  // Source A passes the end of directory 0, which source B still blocks.
  const WatermarkPlan plan = root.poll_sources({make_idle_report(source_a)});
  CHECK(plan.should_commit);
  CHECK(plan.due_directories.empty());
  // Source A finds an unread stream, and blocks the directory again.
  CHECK(root.poll_sources({make_lagging_report(source_a, 3)}).should_commit);
  CHECK(!root.poll_sources({make_lagging_report(source_a, 3)}).should_commit);
}

TEST_CASE("a source that blocks a directory is renewed at each poll") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h, 5h});
  root.poll_sources({make_lagging_report(source_a, 2)});
  root.now += 10s;
  CHECK(root.poll_sources({make_lagging_report(source_a, 2)}).should_commit);
}

TEST_CASE("a source that blocks a directory is reported only if it has stopped or is stuck") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h, 5h});
  const BacklogReport blocking_report{source_b, false, {{2, 0, 1000, "partition 2"}}, "group g"};
  const WatermarkStatus status =
      root.poll_sources({make_idle_report(source_a), blocking_report}).status;
  CHECK(status.blocked_directory_count == 1);
  CHECK(!status.stall);

  SECTION("a stopped source, after two poll intervals") {
    root.now += 20s - 1ms;
    CHECK(!root.poll_sources({make_idle_report(source_a)}).status.stall);
    root.now += 1ms;
    const WatermarkStall stall =
        root.poll_sources({make_idle_report(source_a)}).status.stall.value();
    CHECK(stall.directory == "0");
    CHECK(stall.source_id == source_b);
    CHECK(stall.source.description == "group g");
    CHECK(stall.silent_time == 20s);
  }
  SECTION("a source that reports but does not advance, after two rolls and the sampler's window") {
    root.now += 210s;
    CHECK(!root.poll_sources({blocking_report}).status.stall);
    root.now += 1ms;
    const WatermarkStall stall = root.poll_sources({blocking_report}).status.stall.value();
    CHECK(stall.source.slowest_stream == "partition 2");
    CHECK(!stall.silent_time);
  }
  SECTION("a source that advances, after 15 minutes") {
    for (Duration time = 1min; time <= 16min; time += 1min) {
      root.now += 1min;
      root.publish_events(2, {time});
      CHECK(root.poll_sources({blocking_report}).status.stall.has_value() == (time > 15min));
    }
  }
  SECTION("the timer restarts after the source has caught up") {
    root.now += 15min;
    CHECK(root.complete_directories({make_idle_report(source_b), make_idle_report(source_a)}) ==
          Directories{"0"});
    root.publish_events(1, {7h, 7h});
    root.now += 1min;
    CHECK(!root.poll_sources({make_idle_report(source_a), blocking_report}).status.stall);
  }
}

TEST_CASE("the watermark of a source's former id is removed, also before the first record") {
  WatermarkSimulation root{.is_attached = GENERATE(true, false)};
  root.publish_events(1, {30min, 5h, 5h});
  root.state.source_watermarks[source_b] = {0, root.to_epoch_millis(root.now)};
  CHECK(root.complete_directories(
            {{.source_id = source_a, .former_source_ids = {0xC, source_b}}}) == Directories{"0"});
  CHECK(root.state.get_source_ids() == std::set{source_a});
}

TEST_CASE("a source that is polled before the first record leaves no watermark behind") {
  WatermarkSimulation root{.is_attached = false};
  root.publish_events(1, {30min, 5h, 5h});
  CHECK(root.complete_directories({make_lagging_report(source_a, 2)}).empty());
  CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
  CHECK(root.state.source_watermarks.empty());

  // Nor does it restore one that the source's own writer has removed meanwhile.
  root.state.source_watermarks[source_a] = {0, root.to_epoch_millis(root.now)};
  const WatermarkPlan plan = root.plan_update({make_idle_report(source_a)});
  root.state.source_watermarks.clear();
  CHECK(!root.tracker.apply_plan(plan, root.state));
}

TEST_CASE("the last events of a retired stream count, and its successor blocks until it is read") {
  WatermarkSimulation root;
  root.publish_events(1, {30min, 5h});
  root.published.erase(1);
  root.state.remove_retired_streams(root.published);
  CHECK(root.complete_directories({make_lagging_report(source_a, 2)}).empty());
  root.state.remove_retired_streams(root.published);
  CHECK(root.state.stream_times.empty());
  CHECK(root.complete_directories({make_idle_report(source_a)}) == Directories{"0"});
}

TEST_CASE("streams in time order, read at random rates, get no event in a completed directory") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    constexpr uint64_t events_per_stream = 20;
    std::map<StreamId, std::deque<Duration>> unread_events;
    for (const StreamId stream : {1, 2, 3}) {
      for (Duration time{0}; unread_events[stream].size() < events_per_stream;) {
        unread_events[stream].push_back(time += std::chrono::minutes(random() % 45));
      }
    }
    WatermarkSimulation root;
    std::set<std::string> completed;
    const auto poll_source = [&] {
      BacklogReport report{source_a};
      for (const auto& [stream, events] : unread_events) {
        report.lagging_streams.push_back({stream, root.published[stream], events_per_stream});
      }
      for (const std::string& name : root.complete_directories({report})) completed.insert(name);
    };
    while (!unread_events.empty()) {
      auto& [stream, events] = *std::next(unread_events.begin(),
                                          static_cast<ptrdiff_t>(random() % unread_events.size()));
      REQUIRE(!completed.contains(std::to_string(events.front() / 1h)));
      root.publish_events(stream, {events.front()});
      events.pop_front();
      std::erase_if(unread_events, [](const auto& entry) { return entry.second.empty(); });
      root.now += std::chrono::minutes(random() % 120);
      if (random() % 2 == 0) poll_source();
    }
    poll_source();
    root.now += 70min;
    poll_source();
    REQUIRE(root.state.open_directories.empty());
  }
}

}  // namespace runnel::hdfs_bucket
