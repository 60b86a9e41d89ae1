#include "common/net/framer.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

using namespace std::string_literals;

// Feeds `bytes` to a Framer, `chunk_size` bytes at a time. Returns each event followed by '~' if it
// is a fragment, '!' if it has a framing error, and '|'.
std::string split_events(std::string_view bytes, Framing framing = Framing::automatic,
                         size_t chunk_size = SIZE_MAX, size_t max_event_size = 30) {
  Framer framer(framing, max_event_size);
  std::string pending;
  std::string output;
  for (bool at_end = false; !at_end;) {
    at_end = bytes.empty();
    pending += bytes.substr(0, chunk_size);
    bytes.remove_prefix(std::min(chunk_size, bytes.size()));
    std::string_view unread = pending;
    while (const auto event = framer.read_next_event(unread, at_end)) {
      output += fmt::format("{}{}{}|", event->text, event->is_fragment ? "~" : "",
                            framer.get_error().empty() ? "" : "!");
    }
    pending.erase(0, pending.size() - unread.size());
  }
  return output;
}

}  // namespace

TEST_CASE("leading digits without a syslog priority are not an octet count") {
  for (const size_t chunk_size : {1, 100}) {
    CHECK(split_events("2026-06-15T08:00:00Z fw deny\n404 not found\n", Framing::automatic,
                       chunk_size) == "2026-06-15T08:00:00Z fw deny|404 not found|");
    CHECK(split_events("200 OK\n5 <14>a\n", Framing::automatic, chunk_size) == "200 OK|5 <14>a|");
    CHECK(split_events("3 <b>x</b>\n", Framing::automatic, chunk_size) == "3 <b>x</b>|");
    CHECK(split_events("5 <14>a\n", Framing::lf, chunk_size) == "5 <14>a|");
  }
}

TEST_CASE("an octet-counted frame keeps its inner line endings") {
  for (size_t chunk_size = 1; chunk_size < 60; ++chunk_size) {
    CHECK(split_events("25 <14>1 - h a - - - one\ntwo19 <14>1 - h a - - - x", Framing::automatic,
                       chunk_size) == "<14>1 - h a - - - one\ntwo|<14>1 - h a - - - x|");
    CHECK(split_events("6 <14>a\n5 <14>b\r\n5 <14>c\n", Framing::automatic, chunk_size) ==
          "<14>a|<14>b|<14>c|");
    CHECK(split_events("2 hi3 \0\1\2"s, Framing::octet, chunk_size) == "hi|\0\1\2|"s);
  }
}

TEST_CASE("an invalid octet count loses no data") {
  CHECK(split_events("5 <14>a<14>b\n5 <14>c\n") == "<14>a|<14>b!|5 <14>c!|");
  CHECK(split_events("9 <14>a") == "<14>a!|");
  CHECK(split_events("5 <14>a12") == "<14>a|12!|");
  CHECK(split_events("02 hi\n", Framing::octet) == "02 hi!|");
  CHECK(split_events("99999999999999999999 hi\n", Framing::octet, 1) ==
        "99999999999999999999 hi!|");
}

TEST_CASE("no fragment of an oversized frame is parsed as a frame") {
  CHECK(split_events("13 <14>..5 <14>x5 <14>y", Framing::automatic, 1, 6) ==
        "<14>..~|5 <14>~|x~|<14>y|");
}

TEST_CASE("adjacent JSON objects are separate events at any chunk size") {
  for (size_t chunk_size = 1; chunk_size < 30; ++chunk_size) {
    CHECK(split_events(R"({"a":"}\""}{"b":{}} {"c":1})", Framing::automatic, chunk_size) ==
          R"({"a":"}\""}|{"b":{}}|{"c":1}|)");
  }
}

TEST_CASE("a NUL is a terminator only after a first syslog or JSON message") {
  CHECK(split_events("<14>a\0<14>b\nc\n\0"s) == "<14>a|<14>b\nc|");
  CHECK(split_events("<14>trace\n  at x\0"s) == "<14>trace\n  at x|");
  CHECK(split_events("{\"a\":1}\0{\"a\":2}\0"s, Framing::automatic, 1) == "{\"a\":1}|{\"a\":2}|");
  CHECK(split_events("<14>bad:\n<html>\0<14>b\0"s) == "<14>bad:\n<html>|<14>b|");
  CHECK(split_events("<14>a\n x\0<14>b\n y\0"s, Framing::automatic, 6) == "<14>a| x!|<14>b\n y|");
  CHECK(split_events("<14>a\n\0<14>b\n\0"s, Framing::automatic, 1) == "<14>a||<14>b|");
  CHECK(split_events("<14>ab\0cd\n<14>e\n"s) == "<14>ab\0cd|<14>e|"s);
  CHECK(split_events("<14>a\n<14>b\0"s) == "<14>a|<14>b\0|"s);
  CHECK(split_events("ab\0"s) == "ab\0|"s);
  CHECK(split_events("a\0b\nc"s, Framing::nul) == "a|b\nc|");
}

TEST_CASE("arbitrary messages round-trip through octet-counted frames") {
  check_property([] {
    std::string bytes;
    std::string expected;
    for (int64_t count = generate_number(1, 5); count > 0; --count) {
      const std::string message = "<14>" + generate_bytes() + '.';
      bytes += fmt::format("{} {}{}", message.size(), message, pick_choice({"", "\n", "\r\n"}));
      expected += message + '|';
    }
    expect_equal(split_events(bytes, Framing::automatic, generate_number(1, 50), 100'000),
                 expected);
  });
}

}  // namespace runnel::test
