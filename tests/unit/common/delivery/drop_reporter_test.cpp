#include "common/delivery/drop_reporter.hpp"

#include "common/delivery/ack_sender.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {

TEST_CASE("dropped records are acknowledged together with the passed record before them") {
  TestSource source;
  DropReporter filter;
  AckSender sink;
  CursorRecord passed(source.address, 1, 10);
  filter.mark_passed(filter.track_record(passed), passed);
  CHECK(passed.get_cursor().starts_with(passed.cursor_text + '+'));
  sink.track_record(passed);
  for (const uint64_t position : {20, 30})
    filter.mark_dropped(filter.track_record(CursorRecord(source.address, 1, position)));
  filter.mark_dropped(filter.track_record(CursorRecord(source.address, 2, 5)));
  filter.send_drop_reports();
  source.wait_for_positions({{2, 5}});

  sink.acknowledge_all();
  sink.send_acks();
  source.wait_for_positions({{1, 30}, {2, 5}});
}

TEST_CASE("a filter passes malformed and reordered cursors on unchanged") {
  TestSource source;
  DropReporter filter;
  const std::string prefix = Cursor::format_prefix(source.address, 1);
  filter.track_record(CursorRecord(prefix + "10"));
  for (const std::string& cursor : {std::string(), std::string("x"), prefix + "10", prefix + "y"}) {
    CursorRecord record(cursor);
    const StreamPosition position = filter.track_record(record);
    CHECK(position.stream == nullptr);
    filter.mark_passed(position, record);
    filter.mark_dropped(position);
    CHECK(record.get_cursor() == cursor);
  }
}

TEST_CASE("a filter works without its source, and logs only a version mismatch") {
  const LogCapture log;
  const IncompatibleSource legacy_source;
  DropReporter filter;
  filter.mark_dropped(filter.track_record(CursorRecord(find_unused_address(), 1, 1)));
  filter.send_drop_reports();
  CHECK(log.get_text().empty());
  filter.mark_dropped(filter.track_record(CursorRecord(legacy_source.get_address(), 1, 1)));
  filter.send_drop_reports();
  CHECK(contains_text(log.get_text(), legacy_mismatch_error));
}

}  // namespace runnel::test::delivery
