#include "common/format/hadoop/writable_reader.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::test {

using namespace std::string_view_literals;

TEST_CASE("Writable varints of one to nine bytes are decoded") {
  WritableReader reader("\x00\x7F\x8F\x80\x8E\x01\x00\x88\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF"sv);
  for (const uint64_t expected : {0UL, 127UL, 128UL, 256UL, uint64_t{INT64_MAX}}) {
    CHECK(reader.read_varint() == expected);
  }
  CHECK(reader.is_valid());
}

TEST_CASE("a truncated or negative Writable invalidates the reader and all later reads") {
  for (const std::string_view bytes : {""sv, "\x8E\x01"sv, "\4abc"sv, "\xFF\1a"sv, "\x87\1\1a"sv}) {
    WritableReader reader(bytes);
    CHECK(reader.read_text().empty());
    CHECK(reader.read_text().empty());
    CHECK(!reader.is_valid());
  }
  WritableReader reader("\3abc\0"sv);
  CHECK(reader.read_text() == "abc");
  CHECK(reader.read_text().empty());
  CHECK(reader.is_valid());
}

}  // namespace runnel::test
