#include "tools/hdfs-bucket/watermark/cursorless_backlog.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {

TEST_CASE("there is no cursorless backlog report before the first record") {
  CursorlessBacklog backlog(7);
  CHECK(!backlog.take_report(false));
  CHECK(!backlog.build_final_report());
}

TEST_CASE("cursorless records lag until they are published and one poll sees no new record") {
  CursorlessBacklog backlog(7);
  backlog.record_arrival();
  const BacklogReport report = backlog.take_report(false).value();
  CHECK(report.source_id == 7);
  CHECK(!report.is_final);
  REQUIRE(report.lagging_streams.size() == 1);
  CHECK(report.lagging_streams[0].stream == 7);
  CHECK(report.lagging_streams[0].end_position == BacklogReport::unknown_end);

  CHECK(backlog.take_report(true).value().lagging_streams.size() == 1);
  CHECK(backlog.take_report(false).value().lagging_streams.empty());
  backlog.record_arrival();
  CHECK(backlog.take_report(false).value().lagging_streams.size() == 1);
}

TEST_CASE("interleaved cursorless records are reported as stream 0") {
  CursorlessBacklog backlog(7);
  backlog.ignore_event_times();
  backlog.record_arrival();
  const BacklogReport report = backlog.take_report(true).value();
  CHECK(report.source_id == 7);
  CHECK(report.lagging_streams.at(0).stream == 0);
}

TEST_CASE("the final cursorless report has no lagging stream, with or without an earlier poll") {
  for (const bool has_polled : {false, true}) {
    CursorlessBacklog backlog(7);
    backlog.record_arrival();
    if (has_polled) backlog.take_report(true);
    const BacklogReport report = backlog.build_final_report().value();
    CHECK(report.source_id == 7);
    CHECK(report.is_final);
    CHECK(report.lagging_streams.empty());
  }
}

}  // namespace runnel::hdfs_bucket
