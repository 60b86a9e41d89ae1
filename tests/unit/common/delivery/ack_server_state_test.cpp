#include "common/delivery/ack_server_state.hpp"

#include "tests/support/property.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {
namespace {

// Drives an AckServerState as its peers would, without sockets.
struct ServerFixture {
  using PeerId = AckServerState::PeerId;
  static constexpr StreamId stream = 7;
  static constexpr uint64_t filter_id = 0xF1;

  AckServerState server;
  PeerId last_peer_id = 0;

  PeerId add_peer() {
    server.add_peer(++last_peer_id);
    return last_peer_id;
  }
  PeerId connect_peer() {
    const PeerId peer = add_peer();
    REQUIRE(!server.handle_packet(peer, encode_hello()));
    REQUIRE(take_packets(peer) == std::vector{encode_hello()});
    return peer;
  }
  PeerId attach_sink(uint64_t backlog_group_id = 0) {
    const PeerId peer = connect_peer();
    send_messages(peer, {AttachRequest{backlog_group_id}});
    REQUIRE(take_messages(peer) == Messages{AttachResponse{true}});
    return peer;
  }
  void send_messages(PeerId peer, const Messages& messages) {
    REQUIRE(!server.handle_packet(peer, encode_packet(messages)));
  }
  std::vector<std::string> take_packets(PeerId peer) {
    std::vector<std::string> packets;
    server.flush_send_queue(peer, [&](std::string_view packet) {
      packets.emplace_back(packet);
      return true;
    });
    return packets;
  }
  Messages take_messages(PeerId peer) {
    Messages messages;
    for (const std::string& packet : take_packets(peer)) {
      const Messages decoded = decode_packet(packet).value();
      messages.insert(messages.end(), decoded.begin(), decoded.end());
    }
    return messages;
  }
  // Returns the new position of `stream`, or 0 if it has not advanced.
  uint64_t take_position() { return get_position(server.take_update().acked_positions, stream); }
  ConnectionState take_sink_state() { return server.take_update().sink.connection_state; }
};

}  // namespace

TEST_CASE_METHOD(ServerFixture, "only the first peer that attaches becomes the sink") {
  const PeerId second = connect_peer();
  CHECK(take_sink_state() == ConnectionState::never_connected);
  const PeerId sink = attach_sink(42);
  send_messages(second, {AttachRequest{43}, Ack{stream, 5}});
  CHECK(take_messages(second) == Messages{AttachResponse{false}});
  CHECK(take_position() == 0);
  server.remove_peer(second);
  CHECK(take_sink_state() == ConnectionState::connected);
  CHECK(server.take_update().sink.backlog_group_id == 42);

  // A later sink has not received the records that the first one left unacknowledged.
  server.remove_peer(sink);
  const PeerId third = connect_peer();
  send_messages(third, {AttachRequest{}, Ack{stream, 5}});
  CHECK(take_messages(third) == Messages{AttachResponse{false}});
  CHECK(take_position() == 0);
  CHECK(take_sink_state() == ConnectionState::disconnected);
}

TEST_CASE_METHOD(ServerFixture, "the messages that have waited for a sink precede its response") {
  const Messages orders(1000, WriteOrder{1, 10, 2, 20});  // several packets
  server.add_source_id(7);
  server.queue_for_sink(orders);
  const PeerId sink = connect_peer();
  send_messages(sink, {AttachRequest{}});
  Messages expected_messages = orders;
  expected_messages.insert(expected_messages.begin(), SourceIdentity{7});
  expected_messages.emplace_back(AttachResponse{true});
  CHECK(take_messages(sink) == expected_messages);
}

TEST_CASE_METHOD(ServerFixture, "an update has the latest position of each advanced stream") {
  const PeerId sink = attach_sink();
  send_messages(sink, {Ack{1, 10}, Ack{2, 3}, Ack{1, 20}});
  CHECK(server.take_update().acked_positions == Positions{{1, 20}, {2, 3}});
  CHECK(server.take_update().acked_positions.empty());
  send_messages(sink, {Ack{1, 20}, Ack{1, 15}, Ack{2, 4}});
  server.remove_peer(sink);
  CHECK(server.take_update().acked_positions == Positions{{2, 4}});
}

TEST_CASE_METHOD(ServerFixture,
                 "a dropped range needs the earlier ack and its filter on the path") {
  const PeerId sink = attach_sink();
  const PeerId filter = connect_peer();
  const std::array<std::pair<PeerId, Message>, 3> events{
      {{filter, DropReport{stream, 5, 9, filter_id}},
       {sink, FilterOnPath{filter_id}},
       {sink, Ack{stream, 5}}}};
  const auto order = GENERATE(std::array{0, 1, 2}, std::array{0, 2, 1}, std::array{1, 0, 2},
                              std::array{1, 2, 0}, std::array{2, 0, 1}, std::array{2, 1, 0});
  for (const int index : order) {
    send_messages(events.at(index).first, {events.at(index).second});
    const uint64_t position_without_range = index == 2 ? 5 : 0;
    CHECK(take_position() == (index == order.back() ? 9 : position_without_range));
  }
}

TEST_CASE_METHOD(ServerFixture, "drops of a filter on another branch acknowledge nothing") {
  const PeerId sink = attach_sink();
  const PeerId filter = connect_peer();
  send_messages(sink, {FilterOnPath{filter_id + 1}});
  send_messages(filter, {FilterOnPath{filter_id}, DropReport{stream, 0, 9, filter_id}});
  CHECK(take_position() == 0);
  send_messages(sink, {Ack{stream, 3}});
  CHECK(take_position() == 3);
}

TEST_CASE_METHOD(ServerFixture, "the ranges of several filters chain, also after they exit") {
  const PeerId sink = attach_sink();
  const PeerId filter = connect_peer();
  send_messages(filter, {DropReport{stream, 4, 6, 1}, DropReport{stream, 4, 8, 1},
                         DropReport{stream, 2, 4, 2}, DropReport{stream, 9, 12, 2},
                         DropReport{stream + 1, 2, 50, 2}});
  server.remove_peer(filter);
  send_messages(sink, {FilterOnPath{1}, FilterOnPath{2}, Ack{stream, 1}});
  CHECK(take_position() == 1);
  send_messages(sink, {Ack{stream, 2}});
  CHECK(server.take_update().acked_positions == Positions{{stream, 8}});
  send_messages(sink, {Ack{stream, 9}});
  CHECK(take_position() == 12);
}

TEST_CASE_METHOD(ServerFixture, "above the limit, the earliest dropped range is evicted") {
  const PeerId sink = attach_sink();
  const PeerId filter = connect_peer();
  send_messages(sink, {FilterOnPath{filter_id}});
  for (uint64_t i = 1; i <= AckServerState::max_dropped_ranges + 1; ++i)
    send_messages(filter, {DropReport{stream, 10 * i, 10 * i + 5, filter_id}});
  send_messages(sink, {Ack{stream, 10}});
  CHECK(take_position() == 10);
  send_messages(sink, {Ack{stream, 20}});
  CHECK(take_position() == 25);
}

// Record p is dropped by filter 1 or 2, or passes both (0). The filters' reports and the sink's
// acks arrive in any interleaving.
// Returns the messages of the sink and of filters 1 and 2. `dropped_by` has, for each record, the
// filter that drops it, or 0 if it reaches the sink.
std::array<std::deque<Message>, 3> build_send_queues(const std::vector<int64_t>& dropped_by) {
  std::array<std::deque<Message>, 3> queues{{{FilterOnPath{1}, FilterOnPath{2}}}};
  std::array<uint64_t, 3> last_passed{};
  for (uint64_t position = 1; position <= dropped_by.size(); ++position) {
    const int64_t filter = dropped_by[position - 1];
    if (filter == 0) {
      queues[0].emplace_back(Ack{1, position});
    } else {
      queues.at(filter).emplace_back(
          DropReport{1, last_passed.at(filter), position, static_cast<uint64_t>(filter)});
    }
    if (filter != 1) last_passed[1] = position;
    if (filter == 0) last_passed[2] = position;
  }
  return queues;
}

TEST_CASE("the position never passes an unacknowledged record, and finally reaches the end") {
  check_property([] {
    std::vector<int64_t> dropped_by(generate_number(1, 20));
    for (int64_t& filter : dropped_by) filter = generate_number(0, 2);
    auto queues = build_send_queues(dropped_by);

    ServerFixture fixture;
    const std::array peers{fixture.attach_sink(), fixture.connect_peer(), fixture.connect_peer()};
    uint64_t last_ack = 0;
    uint64_t position = 0;
    while (!std::ranges::all_of(queues, &std::deque<Message>::empty)) {
      size_t index = generate_number(0, 2);
      while (queues.at(index).empty()) index = (index + 1) % queues.size();
      if (const auto* ack = std::get_if<Ack>(&queues.at(index).front())) last_ack = ack->position;
      fixture.send_messages(peers.at(index), {queues.at(index).front()});
      queues.at(index).pop_front();
      for (const auto& [stream, new_position] : fixture.server.take_update().acked_positions) {
        expect_true(new_position > position, "the position increases");
        position = new_position;
      }
      for (uint64_t covered = last_ack; covered < position; ++covered)
        expect_true(dropped_by.at(covered) != 0, "only dropped records follow the last ack");
    }
    expect_true(position == dropped_by.size(), "the position reaches the last record");
  });
}

TEST_CASE_METHOD(ServerFixture, "commit requests go only to the sink, and do not accumulate") {
  const PeerId filter = connect_peer();
  server.request_commit();
  const PeerId sink = attach_sink();
  for (int i = 0; i < 3; ++i) server.request_commit();
  CHECK(take_messages(sink) == Messages{CommitRequest{}});
  CHECK(take_messages(filter).empty());
  server.request_commit();
  CHECK(take_messages(sink) == Messages{CommitRequest{}});
}

TEST_CASE_METHOD(ServerFixture, "a backlog report goes once to each peer that requested it") {
  const PeerId sink = attach_sink();
  const PeerId client = connect_peer();
  const BacklogReport report{99, true, {{1, 2, 3}, {4, 5, BacklogReport::unknown_end}}};
  const Messages expected{BacklogEntry{1, 2, 3}, BacklogEntry{4, 5, UINT64_MAX},
                          BacklogReportEnd{99, true}};
  send_messages(client, {BacklogRequest{}, BacklogRequest{}});
  CHECK(server.take_update().has_backlog_request);
  CHECK(!server.take_update().has_backlog_request);
  server.queue_backlog_report(report, false);
  CHECK(take_messages(client) == expected);
  CHECK(take_messages(sink).empty());

  server.queue_backlog_report(report, true);
  CHECK(take_messages(client).empty());
  CHECK(take_messages(sink) == expected);

  send_messages(sink, {BacklogRequest{}});
  server.queue_backlog_report(report, true);
  server.queue_backlog_report(report, false);
  CHECK(take_messages(sink) == expected);
}

TEST_CASE_METHOD(ServerFixture, "packets stay queued while the socket buffer is full") {
  const PeerId sink = attach_sink();
  BacklogReport report{.source_id = 99};
  report.lagging_streams.resize(1000);
  server.queue_backlog_report(report, true);
  size_t sent_count = 0;
  CHECK(!server.flush_send_queue(sink, [&](std::string_view packet) {
    if (sent_count > 0) return false;
    sent_count = decode_packet(packet).value().size();
    return true;
  }));
  const Messages remaining = take_messages(sink);
  CHECK(sent_count + remaining.size() == 1001);
  CHECK(remaining.back() == Message(BacklogReportEnd{99, false}));
}

TEST_CASE_METHOD(ServerFixture, "a peer of another version gets this version, and is rejected") {
  const PeerId peer = add_peer();
  CHECK(server.handle_packet(peer, encode_hello(1)) == describe_version_mismatch(1));
  CHECK(take_packets(peer) == std::vector{encode_hello()});
  server.remove_peer(peer);
  CHECK(take_sink_state() == ConnectionState::never_connected);
}

TEST_CASE_METHOD(ServerFixture, "a sink of 0.2.0 is rejected in its own format") {
  const PeerId peer = add_peer();
  CHECK(server.handle_packet(peer, encode_legacy_message(LegacyType::attach) +
                                       encode_legacy_message(LegacyType::ack, stream, 5)) ==
        legacy_mismatch_error);
  CHECK(take_packets(peer) == std::vector{encode_legacy_message(LegacyType::rejected)});
  server.remove_peer(peer);
  CHECK(take_position() == 0);
  attach_sink();
}

TEST_CASE_METHOD(ServerFixture, "no message of 0.2.0 has any effect") {
  send_messages(attach_sink(), {FilterOnPath{0}});
  const auto type = GENERATE(LegacyType::ack, LegacyType::drop_report, LegacyType::backlog_request);
  CHECK(server.handle_packet(add_peer(), encode_legacy_message(type, stream, 5)) ==
        legacy_mismatch_error);
  const AckUpdate update = server.take_update();
  CHECK(update.acked_positions.empty());
  CHECK(!update.has_backlog_request);
}

TEST_CASE_METHOD(ServerFixture, "a message before the hello is rejected") {
  CHECK(server.handle_packet(add_peer(), encode_packet({AttachRequest{}})) ==
        "its first packet is not an ack protocol hello");
  CHECK(take_sink_state() == ConnectionState::never_connected);
}

TEST_CASE_METHOD(ServerFixture, "no message of a malformed packet has any effect") {
  CHECK(server.handle_packet(attach_sink(), encode_packet({Ack{stream, 5}}) + '\x02') ==
        "it sent a malformed ack protocol packet");
  CHECK(take_position() == 0);
}

}  // namespace runnel::test::delivery
