#include "common/delivery/ack_sender.hpp"

#include "common/base/error.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {

TEST_CASE("a sink attaches at the first cursor, and sends each ack to its source") {
  TestSource first;
  TestSource second;
  AckSender sender(42);
  CHECK(sender.track_record(Record()).stream == nullptr);
  const StreamPosition early = sender.track_record(CursorRecord(first.address, 1, 10));
  CHECK(early.stream->id == 1);
  CHECK(early.position == 10);
  CHECK(first.server.take_update().sink.backlog_group_id == 42);
  sender.track_record(CursorRecord(second.address, 1, 3));
  sender.track_record(CursorRecord(first.address, 2, 5));
  sender.track_record(CursorRecord(first.address, 1, 20));

  sender.acknowledge_position({});
  sender.acknowledge_position(early);
  sender.send_acks();
  first.wait_for_positions({{1, 10}});
  CHECK(sender.get_unacked_positions().size() == 3);

  sender.acknowledge_all();
  sender.send_acks();
  first.wait_for_positions({{1, 20}, {2, 5}});
  second.wait_for_positions({{1, 3}});
  CHECK(sender.get_unacked_positions().empty());
}

TEST_CASE("a sink fails on a malformed cursor and on a position that does not increase") {
  TestSource source;
  AckSender sender;
  const std::string prefix = Cursor::format_prefix(source.address, 1);
  const auto is_rejected_with = [&](std::string_view error, const std::string& cursor) {
    return throws_error_containing(error, [&] { sender.track_record(CursorRecord(cursor)); });
  };
  sender.track_record(CursorRecord(prefix + "10"));
  CHECK(is_rejected_with("position 10 of stream 0000000000000001 came after 10", prefix + "10"));
  CHECK(is_rejected_with("position 9 of stream 0000000000000001 came after 10", prefix + "9"));
  for (const std::string& cursor : {std::string("x"), prefix, prefix + "0", prefix + "11x"})
    CHECK(is_rejected_with("malformed cursor", cursor));
}

TEST_CASE("a second sink is rejected") {
  TestSource source;
  AckSender first;
  first.track_record(CursorRecord(source.address, 1, 1));
  CHECK(throws_error_containing("it has another sink", [&] {
    AckSender().track_record(CursorRecord(source.address, 1, 1));
  }));
}

TEST_CASE("an unreachable source is a temporary error, and another version is a fatal one") {
  CHECK_THROWS_AS(AckSender().track_record(CursorRecord(find_unused_address(), 1, 1)),
                  TemporaryError);
  const IncompatibleSource source;
  CHECK_THROWS_AS(AckSender().track_record(CursorRecord(source.get_address(), 1, 1)), FatalError);
}

TEST_CASE("both a commit request and a disconnection make the sink commit, once") {
  std::optional<TestSource> source(std::in_place);
  AckSender sender;
  sender.track_record(CursorRecord(source->address, 1, 1));
  CHECK(!sender.take_commit_request());
  SECTION("a request") { source->server.request_commit(); }
  SECTION("a disconnection") { source.reset(); }
  wait_until_readable(sender.get_descriptor());
  CHECK(sender.take_commit_request());
  CHECK(!sender.take_commit_request());
  sender.acknowledge_all();
  CHECK_NOTHROW(sender.send_acks());
}

TEST_CASE(
    "a sink gets the retired streams and the id of its source, also from before it attached") {
  TestSource source;
  source.server.add_source_id(99);
  source.server.retire_streams(std::array<StreamId, 1>{7});
  AckSender sender;
  sender.acknowledge_position(sender.track_record(CursorRecord(source.address, 1, 10)));
  sender.send_acks();
  source.wait_for_positions({{1, 10}});
  source.server.retire_streams(std::array<StreamId, 1>{1});
  sender.take_commit_request();
  CHECK(sender.take_retired_streams() == std::vector<StreamId>{1, 7});
  CHECK(sender.get_source_ids() == std::set<uint64_t>{99});
  // Its entry is evicted, so an earlier position is no longer out of order.
  CHECK_NOTHROW(sender.track_record(CursorRecord(source.address, 1, 5)));
}

TEST_CASE("a stream is connected until its source exits") {
  std::optional<TestSource> source(std::in_place);
  AckSender sender;
  sender.track_record(CursorRecord(source->address, 1, 1));
  CHECK(sender.is_stream_connected(1));
  CHECK(!sender.is_stream_connected(2));
  source.reset();
  CHECK(!sender.is_stream_connected(1));
}

TEST_CASE("a sink tells a listening source that it has state from an earlier run") {
  const uint64_t source_id = find_unused_address();
  CHECK(!AckSender::announce_known_source(source_id));
  TestSource source;
  source.server.add_source_id(source_id);
  source.server.listen_as_source(source_id);
  CHECK(!source.server.take_update().is_known_to_sink);
  CHECK(AckSender::announce_known_source(source_id));
  source.wait_until([&] { return source.server.take_update().is_known_to_sink; });
}

}  // namespace runnel::test::delivery
