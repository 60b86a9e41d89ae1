#include "common/delivery/ack_protocol.hpp"

#include "tests/support/property.hpp"
#include "tests/unit/common/delivery/helpers.hpp"

namespace runnel::test::delivery {
namespace {

uint64_t generate_field() {
  constexpr std::array<uint64_t, 4> boundaries{0, 1, uint64_t{1} << 63, UINT64_MAX};
  if (generate_number(0, 3) == 0) return boundaries.at(generate_number(0, 3));
  const uint64_t high_half = generate_number(0, UINT32_MAX);
  return high_half << 32 | generate_number(0, UINT32_MAX);
}

// Returns one message of each type, in the order of their type bytes.
Messages make_all_messages(const std::array<uint64_t, 4>& fields, bool flag) {
  return {AttachRequest{fields[0]},
          AttachResponse{flag},
          Ack{fields[0], fields[1]},
          FilterOnPath{fields[0]},
          DropReport{fields[0], fields[1], fields[2], fields[3]},
          CommitRequest{},
          BacklogRequest{},
          BacklogEntry{fields[0], fields[1], fields[2], "a"},
          BacklogReportEnd{fields[0], flag, "bc"},
          NothingToCommit{},
          RetiredStream{fields[0]},
          SourceIdentity{fields[0]},
          KnownSource{fields[0]},
          PathProbe{static_cast<uint32_t>(fields[0]), fields[1]},
          FormerSourceId{fields[0]},
          WriteOrder{fields[0], fields[1], fields[2], fields[3]}};
}

Messages generate_messages() {
  Messages messages(generate_number(1, 6));
  for (Message& message : messages) {
    const std::array fields{generate_field(), generate_field(), generate_field(), generate_field()};
    const Messages choices = make_all_messages(fields, generate_number(0, 1) == 1);
    message = choices.at(generate_number(0, std::ssize(choices) - 1));
  }
  return messages;
}

template <class... Fields>
std::string build_message_bytes(char type, Fields... fields) {
  return (std::string(1, type) + ... + to_bytes(std::array<uint64_t, 1>{uint64_t(fields)}));
}

}  // namespace

// If this test fails, the protocol has changed: increment current_version.
TEST_CASE("the encoding of ack protocol version 4 is pinned") {
  CHECK(current_version == 4);
  CHECK(encode_hello() == "runnelak" + to_bytes(std::array<uint32_t, 1>{4}));
  const Messages messages = make_all_messages({11, 12, 13, 14}, true);
  CHECK(messages.size() == std::variant_size_v<Message>);
  CHECK(encode_packet(messages) ==
        build_message_bytes(0, 11) + build_message_bytes(1, 1) + build_message_bytes(2, 11, 12) +
            build_message_bytes(3, 11) + build_message_bytes(4, 11, 12, 13, 14) +
            build_message_bytes(5) + build_message_bytes(6) +
            build_message_bytes(7, 11, 12, 13, 1) + "a" + build_message_bytes(8, 11, 1, 2) + "bc" +
            build_message_bytes(9) + build_message_bytes(10, 11) + build_message_bytes(11, 11) +
            build_message_bytes(12, 11) + build_message_bytes(13, 11, 12) +
            build_message_bytes(14, 11) + build_message_bytes(15, 11, 12, 13, 14));
}

TEST_CASE("decoding reverses encoding") {
  check_property([] {
    const Messages messages = generate_messages();
    expect_true(decode_packet(encode_packet(messages)) == messages, "the same messages");
  });
}

TEST_CASE("a truncated packet is rejected unless it ends between two messages") {
  check_property([] {
    Messages messages = generate_messages();
    const std::string packet = encode_packet(messages);
    const size_t size = generate_number(0, std::ssize(packet) - 1);
    while (!messages.empty() && encode_packet(messages).size() > size) messages.pop_back();
    const bool is_at_boundary = !messages.empty() && encode_packet(messages).size() == size;
    const auto decoded = decode_packet(packet.substr(0, size));
    expect_true(is_at_boundary ? decoded == messages : !decoded, packet);
  });
}

TEST_CASE("a packet that decodes is the exact encoding of its messages") {
  check_property([] {
    const std::string packet =
        generate_number(0, 3) == 0
            ? generate_bytes()
            : mutate_text(encode_packet(generate_messages()), {"\x01", "\x02", "\x09", "\xff"});
    if (const auto messages = decode_packet(packet)) expect_equal(encode_packet(*messages), packet);
  });
}

TEST_CASE("many messages are split between packets, in order") {
  Messages messages;
  for (uint64_t i = 0; i < 2000; ++i) messages.emplace_back(DropReport{1, i, i + 1, 2});
  const std::vector<std::string> packets = encode_packets(messages);
  CHECK(packets.size() == 9);
  Messages decoded;
  for (const std::string& packet : packets) {
    CHECK(packet.size() <= max_packet_size);
    const Messages packet_messages = decode_packet(packet).value();
    decoded.insert(decoded.end(), packet_messages.begin(), packet_messages.end());
  }
  CHECK(decoded == messages);
  CHECK(encode_packets({}).empty());
}

TEST_CASE("an unknown type, an invalid boolean and an oversized packet are malformed") {
  CHECK(!decode_packet(""));
  CHECK(!decode_packet(build_message_bytes(std::variant_size_v<Message>)));
  CHECK(!decode_packet(build_message_bytes(1, 2)));
  CHECK(!decode_packet(encode_hello()));
  CHECK(decode_packet(std::string(max_packet_size, 5)).has_value());
  CHECK(!decode_packet(std::string(max_packet_size + 1, 5)));
}

TEST_CASE("the first packet identifies the version of a peer") {
  check_property([] {
    const auto version = static_cast<uint32_t>(generate_field());
    expect_true(detect_version(encode_hello(version)) == version, "the version in the hello");
    const auto type = static_cast<LegacyType>(generate_number(1, 10));
    const std::string legacy_message =
        encode_legacy_message(type, generate_field(), generate_field());
    expect_true(detect_version(legacy_message) == legacy_version, legacy_message);
    expect_true(detect_version(legacy_message + legacy_message) == legacy_version, legacy_message);
  });
  CHECK(!detect_version(""));
  CHECK(!detect_version("runnelak"));
  CHECK(!detect_version(encode_hello() + 'x'));
  CHECK(!detect_version(std::string(40, '\0')));
  CHECK(!detect_version(std::string(40, 'x')));
}

TEST_CASE("a version mismatch names both versions and the fix") {
  CHECK(describe_version_mismatch(legacy_version) == legacy_mismatch_error);
  CHECK(describe_version_mismatch(7) ==
        "it uses ack protocol version 7, but this tool uses version 4; install the same Runnel "
        "release for every stage, and restart the whole pipeline");
}

}  // namespace runnel::test::delivery
