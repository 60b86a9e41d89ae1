#include "common/delivery/ack_tracker.hpp"

#include "common/base/error.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {
namespace {

// Simulates the sink and the clock. A wait advances the clock to the next scheduled event or to its
// deadline, so these tests take no real time.
struct TrackerFixture {
  struct SentReport {
    BacklogReport report;
    bool include_sink;
  };

  struct SimulatedTransport : AckTransport {
    explicit SimulatedTransport(TrackerFixture& owner) : fixture(owner) {}

    uint32_t get_address() const override { return 0xABC; }
    void listen_as_source(uint64_t id) override { fixture.listening_source_id = id; }
    AckUpdate take_update() override {
      return std::exchange(fixture.update, {.sink = fixture.update.sink});
    }
    void request_commit() override { fixture.commit_request_times.push_back(fixture.elapsed); }
    void send_backlog_report(const BacklogReport& report, bool include_sink) override {
      fixture.sent_reports.push_back({report, include_sink});
    }
    void add_source_id(uint64_t /*source_id*/) override {}
    void retire_streams(std::span<const StreamId> streams) override {
      fixture.retired_streams.insert(fixture.retired_streams.end(), streams.begin(), streams.end());
    }
    void send_to_sink(std::span<const ack_protocol::Message> messages) override {
      fixture.sent_messages.insert(fixture.sent_messages.end(), messages.begin(), messages.end());
    }

    TrackerFixture& fixture;
  };

  static constexpr Clock::time_point start_time{1h};
  static constexpr uint64_t source_id = 99;

  Duration elapsed{0};
  std::multimap<Duration, std::function<void()>> events;  // by elapsed time
  AckUpdate update;
  std::vector<Duration> commit_request_times;
  std::vector<SentReport> sent_reports;
  std::vector<StreamId> retired_streams;
  std::vector<ack_protocol::Message> sent_messages;
  uint64_t listening_source_id = 0;
  Positions applied_acks;

  LogCapture log;
  ShutdownToken shutdown{60s};
  EventFd wakeup_fd;
  // The report shows which acks had been applied when it was built.
  AckTracker tracker{
      shutdown, wakeup_fd,
      [this] { return BacklogReport{source_id, false, {{1, get_position(applied_acks, 1), 100}}}; },
      "", make_dependencies()};
  AckTracker::AckCallback apply_acks = [this](const Positions& acks) {
    for (const auto& [stream, position] : acks) applied_acks[stream] = position;
  };

  AckTracker::Dependencies make_dependencies() {
    return {std::make_unique<SimulatedTransport>(*this), [this] { return start_time + elapsed; },
            [this](Clock::time_point deadline) { advance_clock(deadline); }};
  }
  void advance_clock(Clock::time_point deadline) {
    REQUIRE(deadline > start_time + elapsed);  // otherwise the tracker would spin
    elapsed = std::chrono::ceil<Duration>(deadline - start_time);
    if (events.empty() || events.begin()->first > elapsed) return;
    const auto event = events.extract(events.begin());
    elapsed = event.key();
    event.mapped()();
  }

  std::string write_record(StreamId stream, uint64_t position) {
    Record record;
    tracker.assign_cursor(record, stream, position);
    return std::string(record.get_cursor());
  }
  void attach_sink(uint64_t backlog_group_id = 0) {
    update.sink = {ConnectionState::connected, backlog_group_id};
  }
  void disconnect_sink() { update.sink.connection_state = ConnectionState::disconnected; }
  Positions deliver_acks(const Positions& acks) {
    update.acked_positions = acks;
    return tracker.take_acks();
  }
  void schedule_ack(Duration time, StreamId stream, uint64_t position) {
    events.emplace(time, [=, this] { update.acked_positions[stream] = position; });
  }
  void schedule_shutdown(Duration time) {
    events.emplace(time, [=, this] { shutdown.request_shutdown(start_time + time); });
  }
};

}  // namespace

TEST_CASE_METHOD(TrackerFixture, "a cursor has the address, the stream and the position") {
  CHECK(write_record(1, 12345) == "00000abc/0000000000000001/12345");
  CHECK(write_record(0xFE, 6) == "00000abc/00000000000000fe/6");
  CHECK(write_record(1, UINT64_MAX) == "00000abc/0000000000000001/18446744073709551615");
  tracker.listen_as_source(source_id);
  CHECK(listening_source_id == source_id);
}

TEST_CASE_METHOD(TrackerFixture, "the sink learns the write order at a new stream or an ack") {
  using ack_protocol::WriteOrder;
  attach_sink();
  write_record(1, 10);
  write_record(2, 5);
  write_record(1, 20);
  write_record(2, 6);
  CHECK(sent_messages.empty());
  tracker.flush_write_orders();
  CHECK(std::exchange(sent_messages, {}) == Messages{WriteOrder{1, 10, 2, 5}});
  deliver_acks({{2, 5}});
  write_record(2, 7);
  write_record(2, 8);
  tracker.flush_write_orders();
  CHECK(std::exchange(sent_messages, {}) == Messages{WriteOrder{1, 20, 2, 7}});
  deliver_acks({{2, 8}});
  write_record(3, 1);
  tracker.flush_write_orders();
  CHECK(sent_messages.empty());
}

TEST_CASE_METHOD(TrackerFixture, "each stream is pending until its last record is acknowledged") {
  CHECK(tracker.is_fully_acked());
  attach_sink();
  write_record(1, 10);
  write_record(2, 5);
  write_record(1, 20);
  CHECK(tracker.take_acks().empty());
  CHECK(deliver_acks({{1, 10}, {2, 5}}) == Positions{{1, 10}, {2, 5}});
  CHECK(!tracker.is_fully_acked());
  CHECK(deliver_acks({{1, 20}}) == Positions{{1, 20}});
  CHECK(tracker.is_fully_acked());

  write_record(1, 30);  // the cached stream, whose entry has just been erased
  CHECK(!tracker.is_fully_acked());
  CHECK(deliver_acks({{1, 30}}) == Positions{{1, 30}});
  CHECK(tracker.is_fully_acked());
}

TEST_CASE_METHOD(TrackerFixture, "an ack for a position that was never written is ignored") {
  attach_sink();
  write_record(1, 10);
  write_record(2, 10);
  CHECK(deliver_acks({{1, 11}, {2, 10}, {3, 1}}) == Positions{{2, 10}});
  CHECK(!tracker.is_fully_acked());
}

TEST_CASE_METHOD(TrackerFixture, "a missing sink is reported once, 10 s after the first record") {
  elapsed = 1h;
  tracker.take_acks();
  write_record(1, 1);
  elapsed += 9999ms;
  write_record(2, 1);
  tracker.take_acks();
  CHECK(log.get_text().empty());
  elapsed += 1ms;
  tracker.take_acks();
  CHECK(contains_text(log.get_text(), "no sink acknowledges these records"));
  tracker.take_acks();
  tracker.wait_for_final_acks(apply_acks);
  CHECK(log.count_lines() == 1);
}

TEST_CASE_METHOD(TrackerFixture, "a slow or disconnected sink is not reported as missing") {
  write_record(1, 1);
  attach_sink();
  elapsed = 1h;
  tracker.take_acks();
  CHECK(tracker.has_sink());
  disconnect_sink();
  tracker.take_acks();
  CHECK(!tracker.has_sink());
  CHECK(log.get_text().empty());
}

TEST_CASE_METHOD(TrackerFixture, "commit requests are at least 250 ms apart") {
  for (; elapsed <= 600ms; elapsed += 50ms) tracker.request_commit();
  CHECK(commit_request_times == std::vector<Duration>{0ms, 250ms, 500ms});
}

TEST_CASE_METHOD(TrackerFixture, "a backlog report includes the acks that preceded its request") {
  attach_sink(42);
  write_record(1, 10);
  update.has_backlog_request = true;
  apply_acks(deliver_acks({{1, 10}}));
  CHECK(sent_reports.empty());
  CHECK(!Poller({wakeup_fd.get_descriptor()}).poll_events().empty());  // forces the next call
  tracker.take_acks();
  tracker.take_acks();
  REQUIRE(sent_reports.size() == 1);
  CHECK(sent_reports[0].report.lagging_streams.at(0).acked_position == 10);
  CHECK(!sent_reports[0].report.is_final);
  CHECK(!sent_reports[0].include_sink);
}

TEST_CASE_METHOD(TrackerFixture, "the tracker of a branch leaves backlog requests to its owner") {
  AckTracker branch(shutdown, wakeup_fd, nullptr, "--to number 2", make_dependencies());
  attach_sink(42);
  update.has_backlog_request = true;
  branch.take_acks();
  branch.wait_for_final_acks(apply_acks);
  CHECK(sent_reports.empty());
  CHECK(branch.take_backlog_request());
  CHECK(!branch.take_backlog_request());
  branch.forward_backlog_report({.source_id = 5});
  CHECK(sent_reports.at(0).report.source_id == 5);
  CHECK(sent_reports.at(0).include_sink);
  branch.report_missing_sink();
  CHECK(contains_text(log.get_text(), "no sink acknowledges the records for --to number 2"));
}

TEST_CASE_METHOD(TrackerFixture, "wait_for_acks repeats the commit request until the last ack") {
  attach_sink();
  write_record(1, 20);
  schedule_ack(300ms, 1, 10);
  schedule_ack(600ms, 1, 20);
  tracker.wait_for_acks(never, apply_acks);
  CHECK(elapsed == 600ms);
  CHECK(applied_acks == Positions{{1, 20}});
  CHECK(commit_request_times == std::vector<Duration>{0ms, 250ms, 500ms});
}

TEST_CASE_METHOD(TrackerFixture, "wait_for_acks can return with records unacknowledged") {
  write_record(1, 20);
  Duration expected_time{0};
  SECTION("at once, without a sink") {}
  SECTION("at its deadline") {
    attach_sink();
    expected_time = 100'100ms;
  }
  SECTION("when the sink disconnects") {
    attach_sink();
    events.emplace(expected_time = 700ms, [this] { disconnect_sink(); });
  }
  SECTION("at three quarters of --stop-timeout after a shutdown request") {
    attach_sink();
    schedule_shutdown(1s);
    expected_time = 46s;
  }
  tracker.wait_for_acks(start_time + 100'100ms, apply_acks);
  CHECK(elapsed == expected_time);
  CHECK(!tracker.is_fully_acked());
}

TEST_CASE_METHOD(TrackerFixture, "a source without records does not wait for a sink") {
  tracker.wait_for_final_acks(apply_acks);
  CHECK(elapsed == 0s);
  CHECK(log.get_text().empty());
}

TEST_CASE_METHOD(TrackerFixture, "the final wait allows 5 s for a first sink to attach") {
  write_record(1, 20);
  SECTION("and then reports that it is missing") {
    tracker.wait_for_final_acks(apply_acks);
    CHECK(elapsed == 5s);
    CHECK(contains_text(log.get_text(), "no sink acknowledges"));
  }
  SECTION("but not past the shutdown deadline") {
    shutdown.request_shutdown(start_time - 43s);
    tracker.wait_for_final_acks(apply_acks);
    CHECK(elapsed == 2s);
    CHECK(contains_text(log.get_text(), "no sink acknowledges"));
  }
  SECTION("and then waits longer for its acks") {
    events.emplace(4999ms, [this] { attach_sink(); });
    schedule_ack(59s, 1, 20);
    tracker.wait_for_final_acks(apply_acks);
    CHECK(elapsed == 59s);
    CHECK(applied_acks == Positions{{1, 20}});
    CHECK(log.get_text().empty());
  }
}

TEST_CASE_METHOD(TrackerFixture, "the final wait applies the acks of a sink that disconnects") {
  attach_sink(42);
  write_record(1, 20);
  events.emplace(1s, [this] {
    update.acked_positions[1] = 10;
    disconnect_sink();
  });
  tracker.wait_for_final_acks(apply_acks);
  CHECK(elapsed == 1s);
  CHECK(applied_acks == Positions{{1, 10}});
  CHECK(sent_reports.empty());
}

TEST_CASE_METHOD(TrackerFixture, "the final wait has no timeout while the sink is committing") {
  attach_sink();
  write_record(1, 20);
  SECTION("so a slow commit succeeds") {
    schedule_ack(10min, 1, 20);
    tracker.wait_for_final_acks(apply_acks);
    CHECK(elapsed == 10min);
    CHECK(tracker.is_fully_acked());
  }
  SECTION("until a shutdown is requested") {
    schedule_shutdown(100s);
    CHECK(throws_error_containing("did not acknowledge the last records of 1 stream within three",
                                  [&] { tracker.wait_for_final_acks(apply_acks); }));
    CHECK(elapsed == 145s);
  }
}

TEST_CASE_METHOD(TrackerFixture, "the final wait fails if the last records never reach the sink") {
  attach_sink();
  write_record(1, 20);
  write_record(2, 20);
  for (Duration time = 1s; time < 100s; time += 1s)
    events.emplace(time, [this] { update.has_nothing_to_commit = true; });
  CHECK(throws_error_containing(
      "did not receive the last records of 2 streams within --stop-timeout=1m",
      [&] { tracker.wait_for_final_acks(apply_acks); }));
  CHECK(elapsed >= 60s);
  CHECK(elapsed <= 61s);
}

TEST_CASE_METHOD(TrackerFixture, "a stream is retired only once all of it is acknowledged") {
  attach_sink();
  write_record(1, 20);
  tracker.retire_stream(1);
  tracker.retire_stream(2);
  deliver_acks({{1, 10}});
  CHECK(retired_streams == std::vector<StreamId>{2});
  deliver_acks({{1, 20}});
  CHECK(retired_streams == std::vector<StreamId>{2, 1});
}

TEST_CASE_METHOD(TrackerFixture, "only a sink that uses backlog reports gets a last one") {
  const bool uses_reports = GENERATE(false, true);
  const bool is_interrupted = GENERATE(false, true);
  attach_sink(uses_reports ? 42 : 0);
  write_record(1, 20);
  if (is_interrupted) schedule_shutdown(1s);
  schedule_ack(2s, 1, 20);
  tracker.wait_for_final_acks(apply_acks);
  REQUIRE(sent_reports.size() == (uses_reports ? 1 : 0));
  for (const auto& [report, include_sink] : sent_reports) {
    CHECK(include_sink);
    CHECK(report.is_final == !is_interrupted);
    CHECK(report.lagging_streams.at(0).acked_position == 20);
  }
}

}  // namespace runnel::test::delivery
