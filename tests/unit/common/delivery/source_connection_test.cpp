#include "common/delivery/source_connection.hpp"

#include "common/base/error.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {

TEST_CASE("a source of 0.2.0 is rejected, and receives nothing that it could interpret") {
  const IncompatibleSource source;
  SourceConnection connection(source.get_address());
  CHECK(
      throws_error_containing(fmt::format("rejected the source at @runnel-{:08x} (pid {}): {}",
                                          source.get_address(), ::getpid(), legacy_mismatch_error),
                              [&] { connection.open_connection(); }));
  CHECK(!connection.is_open());
  CHECK(source.get_max_received_size() < encode_legacy_message(LegacyType::attach).size());
}

TEST_CASE("a source that responds with anything but this version's hello is rejected") {
  using Case = std::pair<std::string, std::string>;
  for (const auto& [response, expected_error] :
       {Case{encode_hello(1), describe_version_mismatch(1)},
        Case{"other", "its first packet is not an ack protocol hello"}}) {
    const IncompatibleSource source(response);
    SourceConnection connection(source.get_address());
    CHECK(throws_error_containing(expected_error, [&] { connection.open_connection(); }));
    CHECK(!connection.is_open());
  }
}

TEST_CASE("a source that exits during the hello is not mistaken for one of 0.2.0") {
  uint32_t address = 0;
  File listener = AckSocket::listen_on_random_address(address);
  const std::jthread exiting_source([&] {
    AckSocket::accept_peer(listener);                       // closes the first connection
    Poller({listener.get_descriptor()}).wait_until(never);  // until the second is pending
    listener = File();
  });
  SourceConnection connection(address);
  connection.open_connection();
  CHECK(!connection.is_open());
}

TEST_CASE("an optional connection logs a version mismatch once") {
  const LogCapture log;
  const IncompatibleSource source;
  SourceConnection connection(source.get_address());
  for (int attempt = 0; attempt < 2; ++attempt) connection.try_open_connection(30s);
  CHECK(!connection.is_open());
  CHECK(contains_text(log.get_text(), legacy_mismatch_error));
  CHECK(log.count_lines() == 1);
}

TEST_CASE("an optional connection does not wait for a suspended source, but checks its hello") {
  const LogCapture log;
  uint32_t address = 0;
  const File listener = AckSocket::listen_on_random_address(address);
  SourceConnection connection(address);
  connection.try_open_connection(0ms);
  REQUIRE(connection.is_open());

  const uint32_t version = current_version + GENERATE(0U, 1U);
  const AckSocket source = AckSocket::accept_peer(listener).value();
  source.send_packet(encode_hello(version));
  source.send_packet(encode_packet({CommitRequest{}}));
  CHECK(connection.receive_messages().empty());
  CHECK(connection.receive_messages() ==
        (version == current_version ? Messages{CommitRequest{}} : Messages()));

  source.send_packet("\xff");
  CHECK(connection.receive_messages().empty());
  CHECK(!connection.is_open());
  CHECK(contains_text(log.get_text(), "malformed") == (version == current_version));
}

}  // namespace runnel::test::delivery
