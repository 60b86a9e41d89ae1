#include "tools/ev-check/checker.hpp"

#include "common/json/json_validator.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::ev_check {

namespace {

std::string find_check_error(std::string_view body,
                             const CheckerOptions& options = {.json = true}) {
  Record record;
  record.set_body(body);
  return std::string(Checker(options).find_error(record));
}

}  // namespace

TEST_CASE("--json validates the entire body") {
  for (const char* valid_body :
       {"{}", " [1, 2.5e-3, null] ", "7", "\"x\"",
        R"({"a":123456789012345678901234567890,"b":-1e999,"c":"1e999\""})"}) {
    CHECK(find_check_error(valid_body).empty());
  }
  for (const char* invalid_body :
       {"", "text", R"({"b":[tru,,1e],"a":"x"})", "{}{}", "{} x", "{\"a\":", "[01]", "[1e999,01]",
        "[1.e999]", "[0123456789012345678901234567890]", "{'a':1}", "[\"\t\"]", "[NaN]",
        "\xEF\xBB\xBF{}", R"(["\x"])"}) {
    CAPTURE(invalid_body);
    CHECK(find_check_error(invalid_body).starts_with("not JSON: "));
  }
  CHECK(find_check_error("{\"a\":\"\xb4\xed\"}") == not_utf8_error);
  CHECK(find_check_error(std::string(1023, '[') + std::string(1023, ']')).empty());
  CHECK(find_check_error(std::string(2000, '[') + std::string(2000, ']')) ==
        "the JSON is nested more than 1023 deep");
}

TEST_CASE("a required field must be present and not null") {
  const CheckerOptions options{.required_paths = {"user.id", "/a~1b/1"}};
  CHECK(find_check_error(R"({"us\u0065r":{"id":0},"a/b":[0,false]})", options).empty());
  CHECK(find_check_error(R"({"id":1,"user":"x"})", options) == "field 'user.id' is missing");
  CHECK(find_check_error(R"({"user":{"id":null}})", options) == "field 'user.id' is null");
  CHECK(find_check_error(R"({"user":{"id":1},"a/b":[0]})", options) ==
        "field '/a~1b/1' is missing");
}

TEST_CASE("--require checks the last value of a repeated key") {
  const CheckerOptions options{.required_paths = {"user.id"}};
  CHECK(find_check_error(R"({"user":{"id":1,"id":null}})", options) == "field 'user.id' is null");
  CHECK(find_check_error(R"({"user":{"id":1},"user":{}})", options) ==
        "field 'user.id' is missing");
  CHECK(find_check_error(R"({"user":7,"user":{"id":null,"i\u0064":1}})", options).empty());
}

}  // namespace runnel::ev_check
