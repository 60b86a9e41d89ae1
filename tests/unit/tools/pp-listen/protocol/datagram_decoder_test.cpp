#include "tools/pp-listen/protocol/datagram_decoder.hpp"

#include <fmt/format.h>

#include "tests/support/record_builder_fixture.hpp"
#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/pp-listen/protocol/proxy_samples.hpp"

namespace runnel::pp_listen {

TEST_CASE("a datagram is one event unless it has an octet count or --framing is set") {
  const auto decode_events = [](const std::string& bytes, Framing framing = Framing::automatic) {
    RecordBuilderFixture fixture({.framing = framing, .max_line = 12});
    fixture.includes_sender = false;
    DatagramDecoder(fixture.builder, {Transport::udp})
        .decode_datagram(RecordBuilderFixture::get_peer_endpoint(), bytes);
    return fixture.output;
  };
  CHECK(decode_events("one\ntwo\r\n") == "one\ntwo; ");
  CHECK(decode_events("one\ntwo", Framing::lf) == "one; two; ");
  CHECK(decode_events("<14>a\n\0"s) == "<14>a; ");
  CHECK(decode_events("\1\2\0"s) == "\1\2\0; "s);
  CHECK(decode_events("5 <14>a5 <14>b") == "<14>a; <14>b; ");
  CHECK(decode_events("").empty());
  CHECK(decode_events("0123456789abcd") ==
        "0123456789ab (t: a piece of an event longer than 12 bytes); cd (t: a piece of an event "
        "longer than 12 bytes); ");
}

TEST_CASE("each datagram keeps its sender when other senders are interleaved") {
  RecordBuilderFixture fixture({.proxies = parse_networks("10.0.0.0/8")});
  DatagramDecoder decoder(fixture.builder, {Transport::udp});
  for (const std::string& bytes :
       {v1_header + "a", v1_header + "b", v2_header + "c", v1_header + "d"})
    decoder.decode_datagram(RecordBuilderFixture::get_peer_endpoint(), bytes);
  const PeerInfo connection = fixture.make_sender();
  fixture.builder.begin_read(connection);
  fixture.builder.emit_event({"e"});
  decoder.begin_batch();
  decoder.decode_datagram(RecordBuilderFixture::get_peer_endpoint(), v1_header + "f");
  CHECK(fixture.output ==
        "192.0.2.10:40000 a; 192.0.2.10:40000 b; 192.0.2.10:40000 aws_vpce_id=vpce-test c; "
        "192.0.2.10:40000 d; 10.0.0.1:999 e; 192.0.2.10:40000 f; ");
}

TEST_CASE("a flow's PROXY header applies to later datagrams only with --proxy-flows") {
  for (const bool tracks_flows : {false, true}) {
    RecordBuilderFixture fixture(
        {.proxies = parse_networks("10.0.0.0/8"), .tracks_flows = tracks_flows});
    DatagramDecoder decoder(fixture.builder, {Transport::udp});
    decoder.decode_datagram(RecordBuilderFixture::get_peer_endpoint(), v1_header + "a");
    decoder.decode_datagram(RecordBuilderFixture::get_peer_endpoint(), "b");
    decoder.decode_datagram({RecordBuilderFixture::get_peer_endpoint().address, 7}, "c");
    CHECK(fixture.output ==
          fmt::format("192.0.2.10:40000 a; {}; 10.0.0.1:7 c (t: no PROXY header); ",
                      tracks_flows ? "192.0.2.10:40000 b" : "10.0.0.1:999 b (t: no PROXY header)"));
  }
}

}  // namespace runnel::pp_listen
