#include "tools/ev-check/avro_validator.hpp"

#include "common/base/error.hpp"
#include "common/json/json_validator.hpp"
#include "tests/support/property.hpp"
#include "tools/ev-check/checker.hpp"

namespace runnel::ev_check {
namespace {

using namespace test;

const std::string order_schema =
    "\xEF\xBB\xBF"
    R"(/* A licence. */
{"type": "record", "name": "Order", "namespace": "shop", "doc": "see http://a/*b", "fields": [
  {"name": "id", "type": "long", "aliases": ["order_id"]},  // a comment
  {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}, "default": "NEW"},
  {"name": "note", "type": ["null", "string"], "default": null},
  {"name": "items", "default": [], "type": {"type": "array", "items": {"type": "record", "name": "Item",
    "fields": [{"name": "qty", "type": "int"}, {"name": "price", "type": "double", "default": 0}]}}},
  {"name": "tags", "type": {"type": "map", "values": "boolean"}, "default": {}},
  {"name": "hash", "type": {"type": "fixed", "name": "Hash", "size": 2}, "default": "ab"},
  {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}, "default": 0},
  {"name": "parent", "type": ["null", "shop.Order"], "default": null}]})";

std::string find_avro_error(std::string_view body, const std::string& schema = order_schema) {
  JsonValidator parser;
  const auto value = parser.parse_document(body);
  if (!value) return std::string(value.error);
  return std::string(
      AvroValidator(AvroSchema::parse_schema("s", schema)).find_error(value.value, body.size()));
}

}  // namespace

TEST_CASE("both plain JSON and Avro's JSON encoding are valid") {
  CHECK(find_avro_error(R"({"id":1})").empty());
  CHECK(
      find_avro_error(
          R"({"extra":[],"note":"x","order_id":1,"items":[{"qty":1,"price":2}],"hash":"\u00ff0"})")
          .empty());
  CHECK(find_avro_error(
            R"({"id":1,"note":{"string":"x"},"parent":{"shop.Order":{"id":2,"parent":{"id":3}}}})")
            .empty());
}

TEST_CASE("a validation error names the schema's field, and none of the sender's text") {
  CHECK(find_avro_error("[]") == "the body is an array, but must be shop.Order");
  CHECK(find_avro_error(R"({"note":null})") == "field 'id' is missing");
  CHECK(find_avro_error(R"({"id":"1"})") == "field 'id' is a string, but must be long");
  CHECK(find_avro_error(R"({"id":1.5})") ==
        "field 'id' is a floating-point number, but must be long");
  CHECK(find_avro_error(R"({"id":9223372036854775808})") == "field 'id' is out of range for long");
  CHECK(find_avro_error(R"({"id":1,"id":null})") == "field 'id' is null, but must be long");
  CHECK(find_avro_error(R"({"id":1,"state":"new"})") ==
        "field 'state' is not a symbol of shop.State");
  CHECK(find_avro_error(R"({"id":1,"note":7})") ==
        "field 'note' is an integer, but must be null or string");
  CHECK(find_avro_error(R"({"id":1,"items":[{"qty":1},{"qty":2147483648}]})") ==
        "field 'items[].qty' is out of range for int");
  CHECK(find_avro_error(R"({"id":1,"tags":{"secret":1}})") ==
        "field 'tags.*' is an integer, but must be boolean");
  CHECK(find_avro_error(R"({"id":1,"hash":"abc"})") == "field 'hash' is not 2 bytes");
  CHECK(find_avro_error(R"({"id":1,"parent":{"id":2,"items":[{}]}})") ==
        "field 'parent.items[].qty' is missing");
}

TEST_CASE("a union's wrapper is not ignored, and the most specific branch error is reported") {
  const std::string schema =
      R"([{"type":"record","name":"c.A","fields":[{"name":"zip","type":"int","default":0}]},"null"])";
  for (const char* body : {R"({"c.A":{"zip":"x"}})", R"({"A":{"zip":"x"}})"}) {
    CHECK(find_avro_error(body, schema) == "field 'zip' is a string, but must be int");
  }
  CHECK(find_avro_error(R"({"y":"s"})",
                        R"([{"type":"record","name":"A","fields":[{"name":"x","type":"int"}]},
      {"type":"record","name":"B","fields":[{"name":"y","type":"int"}]}])") ==
        "field 'y' is a string, but must be int");
  CHECK(find_avro_error("99999999999999999999", R"({"id":7,"schema":"\"long\""})") ==
        "the body is a huge number, but must be long");
}

TEST_CASE("only the last value of a repeated key is validated") {
  CHECK(find_avro_error(R"({"id":null,"tags":{"a":1,"a":true},"id":1})").empty());
  CHECK(find_avro_error(R"({"id":1,"tags":{"a":true,"a":1,"b":true}})") ==
        "field 'tags.*' is an integer, but must be boolean");
}

TEST_CASE("a number is valid in each form that converts without loss") {
  struct NumberCase {
    std::string type;
    std::vector<std::string> valid_bodies;
    std::vector<std::string> invalid_bodies;
  };
  const std::string decimal = R"({"type":"bytes","logicalType":"decimal",)";
  const std::vector<NumberCase> cases{
      {R"("double")", {R"("NaN")", R"("Infinity")", R"("-Infinity")"}, {R"("nan")", R"("1.5")"}},
      {R"("long")",
       {"1.0", "1e3", "-0.0", "1.7e12"},
       {"1.5", "1e19", "-9223372036854775809", R"("NaN")"}},
      {R"("int")", {"2147483647.0", "-2147483648.0"}, {"2147483648.0", "1e-1"}},
      {decimal + R"("precision":4,"scale":2})",
       {"12.34", "-99.99", "0", "0.07", "99", "1.500", R"("\u0004")"},
       {"12.345", "100", "100.0", "0.001", "true"}},
      {decimal + R"("precision":18,"scale":2})",
       {"9999999999999999.99", "9999999999999999"},
       {"10000000000000000", "2e16"}},
      {decimal + R"("precision":38})", {"123456789012345678901234567890"}, {"0.5", "1e999"}},
      {decimal + R"("scale":2})", {R"("a")"}, {"1"}},
      {R"({"type":"fixed","name":"F","size":4,"logicalType":"decimal","precision":9,"scale":3})",
       {"123456.789"},
       {"1234567"}},
  };
  for (const auto& [type, valid_bodies, invalid_bodies] : cases) {
    for (const std::string& schema : {type, R"(["null",)" + type + ']'}) {
      for (const std::string& body : valid_bodies) {
        CAPTURE(schema, body);
        CHECK(find_avro_error(body, schema).empty());
      }
      for (const std::string& body : invalid_bodies) {
        CAPTURE(schema, body);
        CHECK(find_avro_error(body, schema).starts_with("the body "));
      }
    }
  }
  CHECK(find_avro_error(R"({"id":1e3,"other":123456789012345678901234567890})").empty());
}

TEST_CASE("the step limit bounds the time spent on nested unions") {
  const std::string schema = R"({"type":"record","name":"A","fields":[{"name":"x","type":
      ["A",{"type":"record","name":"B","fields":[{"name":"x","type":["A","B"]}]}]}]})";
  std::string body;
  for (int i = 0; i < 200; ++i) body += "{\"x\":";
  CHECK(find_avro_error(body + '1' + std::string(200, '}'), schema) ==
        "the schema's unions exceeded the validation step limit on this body");
}

TEST_CASE("a mutated schema or body yields a result or a FatalError") {
  check_property([] {
    const std::vector<std::string> fragments{"\"", "[", "]", "{", "}", ",", "/*", "1", "null"};
    const std::string body =
        mutate_text(R"({"id":1,"note":"x","items":[{"qty":1}],"parent":{"id":2}})", fragments);
    Record record;
    record.set_body(body);
    const std::string json_error(Checker({.json = true}).find_error(record));
    const std::string reason = find_avro_error(body);
    expect_true(
        json_error.empty() ? reason.empty() || reason.starts_with("field '") : reason == json_error,
        body);
    try {
      find_avro_error(body, mutate_text(order_schema, fragments));
    } catch (const FatalError& error) {
      expect_true(std::string_view(error.what()).starts_with("s is not "), error.what());
    }
  });
}

}  // namespace runnel::ev_check
