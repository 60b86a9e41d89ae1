#include "common/json/field_locator.hpp"

#include <fmt/format.h>

#include "common/json/json_validator.hpp"
#include "common/json/strings.hpp"
#include "tests/support/property.hpp"

namespace runnel::json {
namespace {

using namespace test;

std::string describe_field(std::string_view body, std::string_view path) {
  FieldLocator locator(parse_path("--json", path));
  const FieldLocator::Value value = locator.find_value(body);
  if (value.kind == FieldLocator::Kind::not_json) return "not JSON";
  if (value.kind == FieldLocator::Kind::absent) return "absent";
  return value.kind == FieldLocator::Kind::null ? "null" : std::string(value.text);
}

std::string generate_object(int depth) {
  std::string members;
  for (int64_t count = generate_number(0, 5); count > 0; --count) {
    const std::string key = pick_choice({"id", "id", R"(i\u0064)", "ix", "i", "idle", R"(id\")"});
    const std::string value =
        depth > 0 && generate_number(0, 2) > 0
            ? generate_object(depth - 1)
            : pick_choice({"1", "2", "3", "null", R"("id")", '"' + std::string(70, 'x') + '"'});
    members += fmt::format("{}\"{}\" :{}", members.empty() ? "" : ",", key, value);
  }
  return '{' + members + '}';
}

}  // namespace

TEST_CASE("FieldLocator returns the last value of a repeated key") {
  CHECK(describe_field(R"({"id":1,"id":2})", "id") == "2");
  CHECK(describe_field(R"({"id":1,"id":null})", "id") == "null");
  CHECK(describe_field(R"({"id":{"a":[1]},"x":{"id":3},"i\u0064":"b"})", "id") == "b");
  CHECK(describe_field(R"({"a":{"b":1},"a":{"c":2}})", "a.b") == "absent");
  CHECK(describe_field(R"({"a":[1,2],"a":[3],"a":[4,5]})", "a.1") == "5");
  CHECK(describe_field(R"({"a":7,"a":{"b":1,"b":2},"b":3})", "a.b") == "2");
  const std::string padding = fmt::format(R"("padding":"{}")", std::string(100, 'x'));
  CHECK(describe_field(R"({"a/b":1,"a\/b":2,)" + padding + '}', "a/b") == "2");
}

TEST_CASE("FieldLocator ignores a syntax error after the value, but not one before it") {
  CHECK(describe_field(R"({"a":{"id":1,"x" 2},"y":3})", "a.id") == "1");
  CHECK(describe_field(R"({"a":{"id":1,"ix" 2},"b":{"a":3}})", "a.id") == "1");
  CHECK(describe_field(R"({"x" 2,"id":1})", "id") == "not JSON");
}

TEST_CASE("FieldLocator finds the same value as a full parse") {
  check_property([] {
    const std::string body = generate_object(1);
    JsonValidator parser;
    const auto outer = find_member(parser.parse_document(body).value, "id");
    const auto inner = outer ? find_member(*outer, "id") : std::nullopt;
    std::string expected = inner ? simdjson::minify(*inner) : "absent";
    std::erase(expected, '"');
    expect_equal(describe_field(body, "id.id"), expected);
  });
}

TEST_CASE("may_contain_key finds a plain or escaped key at every offset") {
  const auto scan_padded_text = [](const std::string& text) {
    const std::string padded = text + std::string(key_scan_padding, ' ');
    return may_contain_key({padded.data(), text.size()}, "id");
  };
  run_on_each_instruction_set([&] {
    const std::string spaces(150, ' ');
    CHECK_FALSE(scan_padded_text(spaces + R"("ids" "xd" id" "\n")"));
    for (size_t offset = 0; offset <= spaces.size(); ++offset) {
      for (const char* key : {R"("id")", R"("i\u0064")"})
        CHECK(scan_padded_text(spaces.substr(0, offset) + key + spaces.substr(offset)));
    }
  });
}

}  // namespace runnel::json
