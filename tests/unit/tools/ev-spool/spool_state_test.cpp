#include "tools/ev-spool/spool_state.hpp"

#include "tests/support/property.hpp"
#include "tools/ev-spool/backlog_reporter.hpp"

namespace runnel::ev_spool {
namespace {

using namespace test;

uint64_t generate_field() { return generate_number(0, INT64_MAX - 1); }

SpoolState generate_spool_state() {
  SpoolState state{.source_id = generate_field(),
                   .location = {generate_field(), generate_field(), generate_field()}};
  for (int64_t remaining = generate_number(0, 3); remaining > 0; --remaining) {
    state.add_segment({generate_field(), generate_field()}) = {
        2, static_cast<SegmentStatus>(generate_number(0, 3)), generate_field(), generate_field(),
        generate_field()};
    state.writers[generate_field()] = generate_number(0, 9);
    state.incoming_streams[generate_field()] = {generate_field(), generate_number(0, 9)};
    state.upstream_sources[generate_field()] = generate_number(0, 9);
  }
  return state;
}

}  // namespace

TEST_CASE("a spool's state survives a round trip, and any change to its text is detected") {
  check_property([] {
    const SpoolState state = generate_spool_state();
    std::string text = serialize_spool_state(state);
    std::optional<uint64_t> acked_position;
    expect_true(parse_spool_state(text, "state", acked_position) == state, "the state is equal");
    char& byte = text[generate_number(0, std::ssize(text) - 1)];
    byte = static_cast<char>(byte ^ generate_number(1, 255));
    bool is_rejected = false;
    try {
      parse_spool_state(text, "state", acked_position);
    } catch (const FatalError&) {
      is_rejected = true;
    }
    expect_true(is_rejected, "the changed text is rejected");
  });
}

TEST_CASE("only finished streams are retired, and not the newest of them") {
  SpoolState state;
  for (StreamId stream = 1; stream <= SpoolState::retained_stream_count + 3; ++stream) {
    state.add_segment({stream, stream}).status = SegmentStatus::delivered;
  }
  state.writers[1] = 0;
  state.segments.at({2, 2}).status = SegmentStatus::closed;
  CHECK(state.list_retirable_streams() == std::vector<StreamId>{3});
}

TEST_CASE("a renamed or restored spool is the same source, and a copy is not") {
  const SpoolLocation location{1, 2, 3};
  CHECK(location.is_same_spool({1, 9, 3}));
  CHECK(location.is_same_spool({1, 2, 9}));
  CHECK_FALSE(location.is_same_spool({1, 9, 9}));
  CHECK_FALSE(location.is_same_spool({9, 2, 3}));
}

TEST_CASE("a spool's stream lags until it is acknowledged and its writer is idle") {
  BacklogReporter reporter("/spool");
  SpoolState state{.writers = {{7, 0}}};
  Clock::time_point now;
  const auto get_end_position = [&](uint64_t acked_position, const std::set<StreamId>& busy) {
    const BacklogReport report =
        reporter.build_report(state, {{7, {acked_position, 50, 60}}}, busy, now);
    return report.lagging_streams.empty() ? 0 : report.lagging_streams.front().end_position;
  };
  CHECK(get_end_position(50, {}) == BacklogReport::unknown_end);  // it has stored new records
  now += std::chrono::milliseconds(5);
  CHECK(get_end_position(50, {}) == BacklogReport::unknown_end);
  now += std::chrono::seconds(2);
  CHECK(get_end_position(40, {}) == 50);
  CHECK(get_end_position(50, {}) == 0);
  CHECK(get_end_position(50, {7}) == BacklogReport::unknown_end);
  state.writers[7] = 1;  // interrupted
  CHECK(get_end_position(50, {}) == BacklogReport::unknown_end);
}

}  // namespace runnel::ev_spool
