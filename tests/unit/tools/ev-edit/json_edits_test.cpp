#include "tools/ev-edit/json_edits.hpp"

#include "tests/support/property.hpp"
#include "tools/ev-edit/formats/text_format.hpp"

namespace runnel::ev_edit {

using namespace test;

TEST_CASE("a JSON edit yields valid JSON, or changes nothing") {
  JsonDocument document;
  json::DocumentText validator;
  check_property([&] {
    const std::string body =
        mutate_text(pick_choice({R"({"a":{"b":[1,{"a":"}\""}]},"a":null})",
                                 R"( [ {"a" : 1} , [ ] ] )", R"(x {"\u0061":{}})"}),
                    {"\"", "\\", ",", "{", "}", "[", "]", " ", "1", "\xFF"});
    const std::string path = pick_choice({"a", "a.b", "*", "*.a", "a.b.1.a", "1.0"});
    const EditPtr edit = generate_number(0, 1) == 0
                             ? make_json_set_edit(document, {}, path + "=\"", "")
                             : make_json_unset_edit(document, {}, path);
    Record record;
    record.set_body(body);
    document.clear_valid_text();
    try {
      edit->apply_edit(record);
    } catch (const RedactionError& error) {
      mark_record(record, error.what());
    }
    record.is_marked() ? expect_equal(record.get_body(), body)
                       : expect_equal(validator.load_text(record.get_body()), "");
  });
}

TEST_CASE("--parse yields a JSON object, or changes nothing") {
  const std::vector<std::pair<std::string, std::string>> samples{
      {"combined", R"(::1 - a [05/Oct/2026:08:00:00 +0000] "GET /\x22 HTTP/1.1" 200 0 "-" "\"" x)"},
      {"$msec $request $upstream_addr $a", "01.5 GET / HTTP/2.0 a, b c"},
      {"logfmt", R"(a=1.0 b="\u00e9\"" c d=)"},
      {"cef", R"(x CEF:0|a\||b|c|d|e|5|spt=1 m=a\=b c)"}};
  json::DocumentText validator;
  for (const auto& sample : samples) {
    const EditPtr edit = make_parse_edit({}, sample.first);
    check_property([&] {
      const std::string line = mutate_text(sample.second, {"\"", "\\", "=", "|", " ", "0", "-", ".",
                                                           "\n", "é", "\xFF", "\\xE9", "\\ud800"});
      Record record;
      record.set_body(line);
      edit->apply_edit(record);
      record.is_marked() ? expect_equal(record.get_body(), line)
                         : expect_equal(validator.validate_value(record.get_body()), "");
    });
  }
}

}  // namespace runnel::ev_edit
