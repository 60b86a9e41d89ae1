#include "common/delivery/backlog_client.hpp"

#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {
namespace {

struct BacklogFixture {
  std::optional<TestSource> source{std::in_place};
  ShutdownToken shutdown{8s};
  AckSender sender{42};
  BacklogClient client{shutdown, sender};

  void attach_to_source() { sender.track_record(CursorRecord(source->address, 1, 1)); }
  void request_report() {
    client.request_reports();
    REQUIRE(client.has_pending_requests());
    source->wait_for_backlog_request();
  }
  std::vector<BacklogReport> receive_reports() {
    client.wait_for_reports(Clock::now() + 30s);
    REQUIRE(!client.has_pending_requests());
    return client.take_reports();
  }
};

}  // namespace

TEST_CASE_METHOD(BacklogFixture, "a report that exceeds the socket buffer arrives complete") {
  attach_to_source();
  request_report();
  BacklogReport report{.source_id = 99, .is_final = true};
  for (uint64_t i = 0; i < 50'000; ++i) report.lagging_streams.push_back({i, i + 1, i + 2});
  source->server.send_backlog_report(report, false);
  const std::vector<BacklogReport> reports = receive_reports();
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].source_id == 99);
  CHECK(reports[0].is_final);
  const auto to_tuple = [](const BacklogReport::StreamBacklog& backlog) {
    return std::tuple(backlog.stream, backlog.acked_position, backlog.end_position);
  };
  CHECK(std::ranges::equal(reports[0].lagging_streams, report.lagging_streams, {}, to_tuple,
                           to_tuple));
  CHECK(!sender.take_commit_request());
}

TEST_CASE_METHOD(BacklogFixture, "a request can end without a report") {
  attach_to_source();
  request_report();
  client.wait_for_reports(Clock::now());
  CHECK(client.has_pending_requests());
  SECTION("the source cannot build one") { source->server.send_backlog_report({}, false); }
  SECTION("the source exits") { source.reset(); }
  CHECK(receive_reports().empty());
}

TEST_CASE_METHOD(BacklogFixture, "a final report arrives without a request, after an exit too") {
  attach_to_source();
  source->server.send_backlog_report({.source_id = 99, .is_final = true}, true);
  source.reset();
  CHECK(sender.take_commit_request());
  CHECK(client.take_reports().at(0).is_final);
}

TEST_CASE_METHOD(BacklogFixture, "a source is found by its id, without attaching to it") {
  const uint64_t source_id = uint64_t{1} << 32 | find_unused_address();
  client.connect_to_source(source_id);
  client.request_reports();
  CHECK(!client.has_pending_requests());

  source->server.listen_as_source(source_id);
  client.connect_to_source(source_id);
  request_report();
  source->server.send_backlog_report({source_id}, false);
  CHECK(receive_reports().at(0).source_id == source_id);
  CHECK(source->state.sink.connection_state == ConnectionState::never_connected);

  request_report();
  client.disconnect_from_source(source_id);
  client.request_reports();
  CHECK(!client.has_pending_requests());
}

TEST_CASE_METHOD(BacklogFixture, "a source is also found by its former id, and reports both") {
  const uint64_t source_id = uint64_t{1} << 32 | find_unused_address();
  source->server.listen_as_source(source_id);
  const uint64_t former_id = uint64_t{2} << 32 | find_unused_address();
  source->server.listen_as_source(former_id);
  client.connect_to_source(former_id);
  request_report();
  source->server.send_backlog_report({source_id}, false);
  const BacklogReport report = receive_reports().at(0);
  CHECK(report.source_id == source_id);
  CHECK(report.former_source_ids == std::vector{former_id});
}

TEST_CASE_METHOD(BacklogFixture, "no request waits for a source of 0.2.0") {
  const LogCapture log;
  const IncompatibleSource legacy_source;
  client.connect_to_source(legacy_source.get_address());
  client.request_reports();
  CHECK(!client.has_pending_requests());
  CHECK(contains_text(log.get_text(), legacy_mismatch_error));
}

TEST_CASE_METHOD(BacklogFixture, "the wait for final reports ends at half of --stop-timeout") {
  const Clock::time_point now = Clock::now();
  CHECK(client.get_final_report_deadline() >= now + 15s);
  shutdown.request_shutdown(now);
  CHECK(client.get_final_report_deadline() == now + 4s);
}

}  // namespace runnel::test::delivery
