#include "common/kafka/flume_envelope.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {

using kafka::FlumeEnvelope;
using namespace std::string_view_literals;

TEST_CASE("an envelope's map may have several blocks, and blocks with a size") {
  FlumeEnvelope envelope;
  REQUIRE(envelope.parse_value("\x02\x02k\x04v1\x01\x08\x02x\x02y\x00\x04hi"sv));
  CHECK(envelope.headers == decltype(envelope.headers){{"k", "v1"}, {"x", "y"}});
  CHECK(envelope.body == "hi");
  CHECK_FALSE(envelope.parse_value("\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F\x00\x00"sv));
  CHECK_FALSE(envelope.parse_value("\x00\x01"sv));
}

TEST_CASE("an envelope round-trips, and a truncated or corrupted one is not read out of bounds") {
  check_property([] {
    std::vector<std::string> texts(2 * generate_number(0, 70) + 1);
    for (std::string& text : texts) text = generate_bytes();
    FlumeEnvelope original{.body = texts[0]};
    for (size_t i = 1; i < texts.size(); i += 2)
      original.headers.emplace_back(texts[i], texts[i + 1]);
    Buffer value;
    original.write_value(value);

    FlumeEnvelope parsed;
    expect_true(parsed.parse_value(value.get_view()) && parsed.headers == original.headers,
                "the headers round-trip");
    expect_equal(parsed.body, original.body);
    expect_true(!parsed.parse_value(value.get_view().substr(
                    0, generate_number(0, std::ssize(value.get_view()) - 1))),
                "a truncated envelope is rejected");
    const std::string corrupted = mutate_text(std::string(value.get_view()), {"\x01", "\xFF"});
    expect_true(!parsed.parse_value(corrupted) || corrupted.ends_with(parsed.body),
                "a corrupted envelope is rejected, or its body is a suffix of the value");
  });
}

}  // namespace runnel::test
