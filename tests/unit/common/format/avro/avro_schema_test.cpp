#include "common/format/avro/avro_schema.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("the error for an invalid Avro schema names the cause") {
  const auto is_rejected_with = [](std::string_view expected_error, std::string_view text) {
    return throws_error_containing(expected_error, [&] { AvroSchema::parse_schema("s", text); });
  };
  CHECK(
      is_rejected_with("the type 'integer' is not defined before its use, in field 'n'",
                       R"({"type":"record","name":"R","fields":[{"name":"n","type":"integer"}]})"));
  CHECK(is_rejected_with("\"fields\" is missing", R"({"type":"record","name":"R"})"));
  CHECK(is_rejected_with("contains 'int' twice", R"(["int","int"])"));
  CHECK(is_rejected_with("not JSON", R"({"type":"record",)"));
  CHECK(is_rejected_with("not UTF-8", "\xff\xfe{"));
}

TEST_CASE("a schema that Avro's Java library refuses has a warning, and no invalid default") {
  struct FieldCase {
    std::string attributes;
    std::string expected_warning;
    bool has_default;
  };
  const std::string enumeration = R"("type":{"type":"enum","name":"E","symbols":)";
  const std::vector<FieldCase> cases{
      {R"("type":"string","default":null)", "the default is not a valid string", false},
      {R"("type":"int","default":3000000000)", "not a valid int", false},
      {R"("type":"long","default":1.0)", "not a valid long", false},
      {R"("type":"boolean","default":"false")", "not a valid boolean", false},
      {R"("type":"double","default":"")", "not a valid double", false},
      {R"("type":["null","int"],"default":"null")", "not a valid union", false},
      {R"("type":{"type":"array","items":"int"},"default":["a"])", "not a valid array", false},
      {R"("type":{"type":"map","values":"int"},"default":{"a":null})", "not a valid map", false},
      {R"("type":{"type":"record","name":"Q","fields":[{"name":"a","type":"int"}]},"default":{})",
       "not a valid Q", false},
      {enumeration + R"(["A"]},"default":"B")", "not a valid E", false},
      {R"("type":["string","null"],"default":null)", "before version 1.12", true},
      {enumeration + R"(["A","A"]})", "the symbol 'A' is repeated", false},
      {enumeration + R"(["1st"]})", "the name '1st'", false},
      {enumeration + R"(["A"],"default":"B"})", "'B' is not a symbol of E", false},
      {R"("type":"int","name":"user-id")", "the name 'user-id'", false},
      {R"("type":{"type":"fixed","name":"a.b c","size":1})", "the name 'b c'", false},
      {R"("type":"int","order":"asc")", "the order 'asc'", false},
      {R"("type":{"type":["null","int"]})", "wrapped in an extra", false},
      {R"("type":"double","default":"NaN","order":"DESCENDING")", "", true},
      {R"("type":["null","R"],"default":null,"name":"名","aliases":["a-b"])", "", true},
      {"\"type\":\"int\", // a comment that ends with CR\r\"default\":1", "", true},
  };
  for (const auto& [attributes, expected_warning, has_default] : cases) {
    const AvroSchema schema = AvroSchema::parse_schema(
        "s", R"({"type":"record","name":"R","fields":[{"name":"f",)" + attributes + "}]}");
    CAPTURE(attributes, schema.get_warnings());
    CHECK(schema.get_root_type().fields.front().has_default == has_default);
    REQUIRE(schema.get_warnings().size() == (expected_warning.empty() ? 0 : 1));
    for (const std::string& warning : schema.get_warnings())
      CHECK(warning.find(expected_warning) != std::string::npos);
  }
}

}  // namespace runnel::test
