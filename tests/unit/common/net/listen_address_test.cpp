#include "common/net/listen_address.hpp"

#include "common/base/error.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("a listen address defaults to TCP on loopback") {
  const auto normalize_address = [](std::string_view text) {
    return ListenAddress::parse_address(text).to_string();
  };
  CHECK(normalize_address("5240") == "127.0.0.1:5240");
  CHECK(normalize_address("tcp:0") == "127.0.0.1:0");
  CHECK(normalize_address("udp:0.0.0.0:514") == "udp:0.0.0.0:514");
  CHECK(normalize_address("tls:[::]:6514") == "tls:[::]:6514");
  CHECK(normalize_address("[::ffff:192.0.2.1]:65535") == "192.0.2.1:65535");
}

TEST_CASE("a malformed listen address is a usage error") {
  for (const char* text : {"", "65536", "::1:80", ":80", "[]:80", "udp:", "udp://x:1", "[::1]"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(ListenAddress::parse_address(text), UsageError);
  }
}

}  // namespace runnel::test
