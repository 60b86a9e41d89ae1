#include "common/relay/derived_streams.hpp"

#include <set>

#include "tests/support/property.hpp"

namespace runnel::relay {

using namespace test;

constexpr StreamId source_stream = 7;
constexpr uint64_t window_size = uint64_t{1} << 47;

// Sinks store them, so they must never change.
TEST_CASE("the position of an item has the record's position and the item's number") {
  DerivedStreams streams(100, true);
  const auto first = streams.derive_position(source_stream, 3, 0);
  CHECK(first.stream == derive_stream_id(100, source_stream));
  CHECK(first.position == 0x30001);
  CHECK(streams.derive_position(source_stream, 3, DerivedStreams::max_item_count - 1).position ==
        0x3FFFF);
  const auto later = streams.derive_position(source_stream, 2 * window_size, 0);
  CHECK(later.stream == derive_stream_id(102, source_stream));
  CHECK(later.position == 1);
  CHECK(streams.retire_stream(source_stream) == std::vector{first.stream, later.stream});
}

TEST_CASE("an ack limit is the position of a record all of whose items are acknowledged") {
  check_property([] {
    struct Item {
      uint64_t record_position;
      DerivedStreams::DerivedPosition derived;
    };
    DerivedStreams streams(1, true);
    std::vector<Item> items;
    std::set<uint64_t> record_positions{0};
    uint64_t position = window_size - generate_number(0, 40);
    Positions acks;
    for (int64_t step = generate_number(1, 20); step > 0; --step) {
      record_positions.insert(position += generate_number(1, 5));
      for (int64_t index = 0, count = generate_number(1, 3); index < count; ++index)
        items.push_back({position, streams.derive_position(source_stream, position, index)});
      const auto [stream, acked] = items[generate_number(0, std::ssize(items) - 1)].derived;
      if (acked > acks[stream]) streams.record_acks({{stream, acks[stream] = acked}});

      const auto unacked = std::ranges::find_if(items, [&](const Item& item) {
        return item.derived.position > get_position(acks, item.derived.stream);
      });
      const auto limit = streams.get_ack_limit(source_stream);
      expect_true(limit.has_value() == (unacked != items.end()), "a limit while an item waits");
      if (!limit) continue;
      expect_true(*limit < unacked->record_position, "a limit below the first waiting item");
      expect_true(record_positions.contains(*limit), "the position of a record");
    }
  });
}

TEST_CASE("acks among items advance the limit also after millions of records") {
  constexpr uint64_t record_count = 2'000'000;
  DerivedStreams streams(1, true);
  StreamId derived_id = 0;
  for (uint64_t position = 1; position <= record_count; ++position)
    derived_id = streams.derive_position(source_stream, position, 1).stream;
  streams.record_acks({{derived_id, record_count / 2 << 16 | 1}});
  const uint64_t limit = streams.get_ack_limit(source_stream).value_or(0);
  CHECK(limit < record_count / 2);
  CHECK(limit >= record_count / 2 - 2 * record_count / PositionSamples::max_size);
}

TEST_CASE("a backlog report has the streams and positions of the items") {
  constexpr uint64_t kafka_offset = (uint64_t{1} << 63) + 5;
  DerivedStreams streams(1, true);
  const StreamId kafka_stream = streams.derive_position(source_stream, 200 * window_size).stream;
  const auto backlogs =
      streams
          .translate_report({.lagging_streams = {{8, 3, 9},
                                                 {8, 3, window_size},
                                                 {source_stream, kafka_offset, kafka_offset + 1},
                                                 {9, kafka_offset, kafka_offset + 1}}})
          .lagging_streams;
  CHECK(backlogs[0].stream == derive_stream_id(1, 8));
  CHECK(backlogs[0].acked_position == 0x3FFFF);
  CHECK(backlogs[0].end_position == 0x9FFFF);
  CHECK(backlogs[1].end_position == BacklogReport::unknown_end);
  CHECK(backlogs[2].stream == kafka_stream);
  CHECK(backlogs[2].end_position == kafka_offset + 1);
  CHECK(backlogs[3].stream == derive_stream_id(201, 9));
}

}  // namespace runnel::relay
