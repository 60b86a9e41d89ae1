// The socket layer only. ack_server_state_test.cpp covers the protocol's rules.
#include "common/delivery/ack_server.hpp"

#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {
namespace {

// Connects, sends `packets`, and returns every packet that arrives before the server disconnects.
std::vector<std::string> exchange_packets(uint32_t address,
                                          const std::vector<std::string>& packets) {
  const AckSocket socket = AckSocket::connect_to_source(address).value();
  for (const std::string& packet : packets) socket.send_packet(packet);
  for (std::vector<std::string> responses;;) {
    wait_until_readable(socket.get_descriptor());
    std::string response = socket.receive_packet();
    if (response.empty()) return responses;
    responses.push_back(std::move(response));
  }
}

}  // namespace

TEST_CASE("the server disconnects a sink of 0.2.0, and logs the mismatch once") {
  const LogCapture log;
  TestSource source;
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK(exchange_packets(source.address, {encode_legacy_message(LegacyType::attach),
                                            encode_legacy_message(LegacyType::ack, 1, 5)}) ==
          std::vector{encode_legacy_message(LegacyType::rejected)});
  }
  CHECK(contains_text(log.get_text(), fmt::format("rejected the ack connection from pid {}: {}",
                                                  ::getpid(), legacy_mismatch_error)));
  CHECK(log.count_lines() == 1);
  const AckUpdate update = source.server.take_update();
  CHECK(update.sink.connection_state == ConnectionState::never_connected);
  CHECK(update.acked_positions.empty());
}

TEST_CASE("the server reads nothing after the hello of another version") {
  const LogCapture log;
  TestSource source;
  CHECK(exchange_packets(source.address, {encode_hello(1), encode_hello(),
                                          encode_packet({AttachRequest{}, Ack{1, 5}})}) ==
        std::vector{encode_hello()});
  CHECK(contains_text(log.get_text(), describe_version_mismatch(1)));
  CHECK(source.server.take_update().acked_positions.empty());
}

TEST_CASE("the server disconnects a sink that sends an oversized packet") {
  const LogCapture log;
  TestSource source;
  const std::string oversized(2 * max_packet_size, encode_packet({BacklogRequest{}}).front());
  CHECK(exchange_packets(source.address,
                         {encode_hello(), encode_packet({AttachRequest{}}), oversized}) ==
        std::vector{encode_hello(), encode_packet({AttachResponse{true}})});
  CHECK(contains_text(log.get_text(), "malformed"));
  CHECK(source.server.take_update().sink.connection_state == ConnectionState::disconnected);
}

}  // namespace runnel::test::delivery
