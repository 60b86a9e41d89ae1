#include "common/format/avro/avro_decoder.hpp"

#include "common/json/json_validator.hpp"
#include "tests/support/property.hpp"

namespace runnel::avro {
namespace {

using namespace test;
using namespace std::string_literals;

constexpr size_t max_json_size = 100'000;

// Returns the JSON or the error.
std::string decode_datum(std::string_view schema, std::string_view datum) {
  Buffer json;
  const std::string_view error = decode_to_json(
      datum, AvroSchema::parse_schema("s", schema).get_root_type(), max_json_size, json);
  return std::string(error.empty() ? json.get_view() : error);
}

}  // namespace

TEST_CASE("any bytes decode to valid JSON or to an error") {
  const AvroSchema schema =
      AvroSchema::parse_schema("s", R"({"type": "record", "name": "R", "fields": [
      {"name": "a", "type": ["null", "R", "string", "float", "boolean", {"type": "map", "values": "long"}]},
      {"name": "b", "type": {"type": "array", "items": ["null", "bytes", {"type": "enum", "name": "E", "symbols": ["X"]},
          {"type": "fixed", "name": "F", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 3}]}}]})");
  JsonValidator validator;
  size_t decoded_count = 0;
  check_property([&] {
    const std::string datum = mutate_text(
        pick_choice({"\0\0"s, "\2\4\2\"\0\4\6\xFF\x80\2\2\xE9\0"s, "\12\1\6\2k\1\0\2\4\0\0"s}),
        {"\0"s, "\1", "\2", "\4", "\6", "\x80", "\xFF"});
    Buffer json;
    if (!decode_to_json(datum, schema.get_root_type(), max_json_size, json).empty()) return;
    expect_equal(validator.parse_document(json.get_view()).error, "");
    ++decoded_count;
  });
  CHECK(decoded_count > 100);
}

TEST_CASE("a small datum cannot take unbounded time or memory") {
  CHECK(decode_datum(R"({"type": "array", "items": "null"})",
                     "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F") == "its JSON is too large");
  CHECK(decode_datum(R"({"type": "record", "name": "R", "fields": [{"name": "r", "type": "R"}]})",
                     "") == "the datum is nested too deeply");
  CHECK(decode_datum(R"("string")", "\x01") == "the datum is truncated or malformed");
}

}  // namespace runnel::avro
