#include "tools/pp-listen/protocol/session.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"
#include "tests/support/record_builder_fixture.hpp"
#include "tests/unit/tools/pp-listen/protocol/proxy_samples.hpp"
#include "tools/pp-listen/protocol/datagram_decoder.hpp"

namespace runnel::pp_listen {
namespace {

using namespace test;
using namespace std::string_literals;

// One connection from 10.0.0.1:999.
class SessionFixture {
 public:
  explicit SessionFixture(bool is_proxy, Framing framing = Framing::automatic)
      : fixture_({.proxies = parse_networks(is_proxy ? "10.0.0.0/8" : ""),
                  .framing = framing,
                  .max_line = 60}),
        session(context_, fixture_.make_sender()) {}

  std::string close_session(std::string_view truncation_mark = {}) {
    session.finish_input(truncation_mark);
    return fixture_.output;
  }

  // Passes `bytes` with a work limit of one event, and returns the number of turns that they take.
  size_t receive_in_turns(std::string_view bytes) {
    context_.work_limit = 0;
    size_t turn_count = 1;
    for (session.receive_bytes(bytes); session.is_suspended(); ++turn_count) {
      test::expect_true(context_.suspended_size == context_.pending_size, "suspended_size");
      session.resume_input();
    }
    test::expect_true(context_.suspended_size == 0, "suspended_size");
    return turn_count;
  }

 private:
  RecordBuilderFixture fixture_;
  SessionContext context_{fixture_.builder};

 public:
  Session session;
};

std::string encode_tlv(char type, const std::string& value) {
  return std::string{type, static_cast<char>(value.size() >> 8), static_cast<char>(value.size())} +
         value;
}

std::string encode_v2_header(const std::string& tlvs) {
  return v2_signature + '\x21' + encode_tlv('\x11', v2_addresses + tlvs);
}

std::string receive_stream(std::string_view bytes, bool is_proxy = true,
                           size_t chunk_size = SIZE_MAX, Framing framing = Framing::automatic) {
  SessionFixture connection(is_proxy, framing);
  for (; !bytes.empty(); bytes.remove_prefix(std::min(chunk_size, bytes.size()))) {
    connection.session.receive_bytes(bytes.substr(0, chunk_size));
  }
  return connection.close_session();
}

}  // namespace

TEST_CASE("a listed proxy's header sets the sender at any chunk size") {
  for (size_t chunk_size = 1; chunk_size < v2_header.size() + 9; ++chunk_size) {
    CHECK(receive_stream(v1_header + "<14>hi\n", true, chunk_size) == "192.0.2.10:40000 <14>hi; ");
    CHECK(receive_stream(v2_header + "<14>hi\n", true, chunk_size) ==
          "192.0.2.10:40000 aws_vpce_id=vpce-test <14>hi; ");
  }
  CHECK(receive_stream("PROXY TCP6 2001:DB8:0::1 ::1 1 2\r\na") == "2001:db8::1:1 a; ");
  CHECK(receive_stream("PROXY TCP6 ::ffff:192.0.2.7 ::1 1 2\r\na") == "192.0.2.7:1 a; ");
  CHECK(receive_stream(v2_signature + "\x21\x21\x00\x24\x20\x01"s + std::string(30, '\0') +
                       "\0\7\0\1a"s) == "2001:::7 a; ");
}

TEST_CASE("TLVs become headers, and client_cn requires a verified certificate") {
  const auto encode_ssl_tlv = [](char flags, char verify_result) {
    return encode_tlv('\x20', std::string{flags, 0, 0, 0, verify_result} +
                                  encode_tlv('\x21', "TLSv1.3") + encode_tlv('\x22', "app7"));
  };
  CHECK(receive_stream(encode_v2_header(encode_tlv(2, "logs.example") + encode_tlv('\xE3', "?") +
                                        encode_tlv(5, "id") + encode_ssl_tlv(7, 0)) +
                       "a") ==
        "192.0.2.10:40000 authority=logs.example unique_id=id client_cn=app7 a; ");
  CHECK(receive_stream(encode_v2_header(encode_ssl_tlv(7, 20)) + "a") == "192.0.2.10:40000 a; ");
  CHECK(receive_stream(encode_v2_header(encode_ssl_tlv(1, 0)) + "a") == "192.0.2.10:40000 a; ");
  CHECK(receive_stream(encode_v2_header(encode_tlv('\xEA', "\2other") +
                                        encode_tlv(4, std::string(60'000, '\0'))) +
                           "a",
                       true, 999) == "192.0.2.10:40000 a; ");
  CHECK(parse_proxy_header(encode_v2_header("\2\0\5ab"s)).error == "a TLV runs past its end");
  CHECK(parse_proxy_header(encode_v2_header(encode_tlv(2, std::string(1025, 'a')))).status ==
        ProxyHeader::Status::malformed);
}

TEST_CASE("a PROXY header with a wrong CRC32c is malformed") {
  std::string header = encode_v2_header(encode_tlv(3, "\0\0\0\0"s) + encode_tlv(2, "name"));
  uint32_t checksum = UINT32_MAX;
  for (const char byte : header) {
    checksum ^= byte & 0xFF;
    for (int bit = 0; bit < 8; ++bit)
      checksum = checksum >> 1 ^ ((checksum & 1) != 0 ? 0x82F63B78 : 0);
  }
  for (size_t i = 0; i < 4; ++i) header[31 + i] = static_cast<char>(~checksum >> (24 - 8 * i));
  CHECK(parse_proxy_header(header).authority == "name");
  CHECK(receive_stream(encode_v2_header(encode_tlv(3, "????")) + "5 <14>a")
            .ends_with("; 10.0.0.1:999 <14>a (t: bad PROXY header: its CRC32c does not match); "));
  for (const size_t offset : {16, 27, 31, 34, 41}) {
    std::string changed = header;
    changed[offset] ^= 1;
    CHECK(parse_proxy_header(changed).error == "its CRC32c does not match");
  }
}

TEST_CASE("only the first PROXY header of a connection is applied") {
  CHECK(receive_stream(v1_header + "a\nPROXY TCP4 198.51.100.7 203.0.113.5 1 514\nb\n") ==
        "192.0.2.10:40000 a; 192.0.2.10:40000 PROXY TCP4 198.51.100.7 203.0.113.5 1 514; "
        "192.0.2.10:40000 b; ");
}

TEST_CASE("the PROXY header of an unlisted peer is never trusted") {
  const std::string mark = " (t: a PROXY header from a peer that is not listed in --proxy); ";
  CHECK(receive_stream(v1_header + "a\n", false) ==
        "10.0.0.1:999 " + v1_header.substr(0, v1_header.size() - 2) + mark + "10.0.0.1:999 a; ");
  CHECK(receive_stream(v2_header + "a\n", false) ==
        "10.0.0.1:999 " + v2_header + mark + "10.0.0.1:999 a; ");
  CHECK(receive_stream("PROXY server restarted\n", false) ==
        "10.0.0.1:999 PROXY server restarted; ");
}

TEST_CASE("a listed proxy's events are marked if its header is missing or malformed") {
  CHECK(receive_stream("a\nb") ==
        "10.0.0.1:999 a (t: no PROXY header); 10.0.0.1:999 b (t: no PROXY header); ");
  for (const std::string& malformed_header :
       {"PROXY TCP4 192.0.2.10 203.0.113.5 40000 514\n"s, "PROXY TCP4 ::1 ::1 1 2\r\n"s,
        "PROXY TCP4 192.0.2.010 1.1.1.1 1 2\r\n"s, "PROXY TCP4 1.1.1.1 1.1.1.1 01 2\r\n"s,
        "PROXY TCP4 1.1.1.1  1.1.1.1 1 2\r\n"s, "PROXY TCP4 1.1.1.1 1.1.1.1 65536 2\r\n"s,
        "PROXY \r\n"s, "PROXY " + std::string(101, 'x'), v2_signature + "\x31\x11\0\0"s,
        v2_signature + "\x21\x41\0\0"s, v2_signature + "\x21\x11\0\1x"s}) {
    CHECK(parse_proxy_header(malformed_header).status == ProxyHeader::Status::malformed);
    CHECK(receive_stream(malformed_header + "\nlast")
              .find("10.0.0.1:999 last (t: bad PROXY header: ") != std::string::npos);
  }
}

TEST_CASE("a listed proxy's malformed header is marked with its defect") {
  const std::string header = v2_signature + "\x21\x10\0\0"s;
  CHECK(receive_stream(header) ==
        "10.0.0.1:999 " + header +
            " (t: bad PROXY header: an unknown address family or transport); ");
}

TEST_CASE("PROXY headers may mix address families and end in zero padding") {
  CHECK(receive_stream("PROXY TCP6 2001:db8::7 127.0.0.1 4 514\r\na") == "2001:db8::7:4 a; ");
  CHECK(receive_stream("PROXY TCP4 192.0.2.7 ::1 4 514\r\na") == "192.0.2.7:4 a; ");
  for (size_t size = 1; size < 9; ++size)
    CHECK(receive_stream(encode_v2_header(std::string(size, '\0')) + "a") ==
          "192.0.2.10:40000 a; ");
  for (const char family : {'\x10', '\x01'}) {
    CHECK(receive_stream(v2_signature + '\x21' + encode_tlv(family, v2_addresses) + "a")
              .find("a (t: bad PROXY header: ") != std::string::npos);
  }
}

TEST_CASE("a blank line is never a record") {
  CHECK(receive_stream("\na\n\nb\n\n<14>c\n\n", false) ==
        "10.0.0.1:999 a; 10.0.0.1:999 b; 10.0.0.1:999 <14>c; ");
}

TEST_CASE("health checks produce no records") {
  const std::string local_with_addresses = v2_signature + "\x20\x11\0\x0c"s + v2_addresses;
  for (const std::string& health_check :
       {""s, v2_signature + "\x20\0\0\0"s, local_with_addresses, "PROXY UNKNOWN\r\n"s}) {
    CHECK(receive_stream(health_check).empty());
    if (!health_check.empty()) CHECK(receive_stream(health_check + "a") == "10.0.0.1:999 a; ");
  }
}

TEST_CASE("an unterminated line is delivered, and marked unless the close was clean") {
  CHECK(receive_stream("one\ntwo", false) == "10.0.0.1:999 one; 10.0.0.1:999 two; ");
  SessionFixture broken(false);
  broken.session.receive_bytes("one\ntw");
  CHECK(broken.close_session("broke") == "10.0.0.1:999 one; 10.0.0.1:999 tw (t: broke); ");
}

TEST_CASE("the remainder of an evicted line is marked as a fragment") {
  SessionFixture connection(false);
  connection.session.receive_bytes("start");
  connection.session.evict_pending_event();
  CHECK(connection.session.get_pending_size() == 0);
  connection.session.receive_bytes("rest\nnext\n");
  const std::string mark =
      " (t: a piece of a line; too many unfinished lines were being held; see --max-buffered); ";
  CHECK(connection.close_session() ==
        "10.0.0.1:999 start" + mark + "10.0.0.1:999 rest" + mark + "10.0.0.1:999 next; ");
}

TEST_CASE("TLS on a plain port produces one marked record, also behind a proxy") {
  for (const size_t chunk_size : {1, 100}) {
    CHECK(receive_stream(v1_header + "\x16\x03\x01\x02\nmore\n", true, chunk_size) ==
          "192.0.2.10:40000 \x16\x03\x01 (t: TLS was spoken to a plain port); ");
  }
  CHECK(receive_stream("\x16\x03", false) == "10.0.0.1:999 \x16\x03; ");
}

TEST_CASE("--allow applies to the sender in the PROXY header, or else to the proxy") {
  const auto receive_with_allow_list = [](const std::string& bytes) {
    RecordBuilderFixture fixture({.proxies = parse_networks("10.0.0.0/8"),
                                  .allowed_networks = parse_networks("192.0.2.10")});
    SessionContext context{fixture.builder};
    Session session(context, fixture.make_sender());
    session.receive_bytes(bytes);
    session.finish_input();
    DatagramDecoder(fixture.builder, {Transport::udp})
        .decode_datagram(RecordBuilderFixture::get_peer_endpoint(), bytes);
    return fixture.output;
  };
  CHECK(receive_with_allow_list(v1_header + "a") == "192.0.2.10:40000 a; 192.0.2.10:40000 a; ");
  for (const char* rejected :
       {"PROXY TCP4 192.0.2.11 203.0.113.5 1 2\r\na", "PROXY UNKNOWN\r\na", "a", "P"}) {
    CHECK(receive_with_allow_list(rejected).empty());
  }
}

TEST_CASE("a session is suspended at the work limit, and loses nothing") {
  SessionFixture lines(false);
  CHECK(lines.receive_in_turns("a\nb\nc\n") == 3);

  check_property([] {
    const std::string bytes =
        generate_text({"text", "\n", "\r\n", "0123456789abcdefghij", "8 <14>", "70 <1>"});
    const auto framing = static_cast<Framing>(generate_number(0, 3));
    const size_t chunk_size = generate_number(1, 80);
    SessionFixture connection(false, framing);
    for (size_t offset = 0; offset < bytes.size(); offset += chunk_size)
      connection.receive_in_turns(std::string_view(bytes).substr(offset, chunk_size));
    expect_equal(connection.close_session(), receive_stream(bytes, false, SIZE_MAX, framing));
  });
}

TEST_CASE("records do not depend on the chunk size of a connection's reads") {
  check_property([] {
    const std::string bytes = mutate_text(pick_choice({v1_header, v2_header, ""}),
                                          {" ", "\r", "\n", "0", "\0"s, "\xff"}) +
                              generate_text({"text", "\n", "\r\n", "0123456789abcdefghij",
                                             v1_header, "8 <14>", "70 <1>"});
    const bool is_proxy = generate_number(0, 1) == 1;
    const auto framing = static_cast<Framing>(generate_number(0, 3));
    const std::string unsplit_output = receive_stream(bytes, is_proxy, SIZE_MAX, framing);
    expect_equal(receive_stream(bytes, is_proxy, generate_number(1, 40), framing), unsplit_output);
    expect_true(is_proxy || unsplit_output.find("192.0.2.10:") == std::string::npos,
                unsplit_output);
  });
}

}  // namespace runnel::pp_listen
