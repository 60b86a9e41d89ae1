#include <fmt/format.h>

#include "common/record/compact_parser.hpp"
#include "common/record/general_parser.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

using namespace std::string_literals;

std::string serialize_record(const Record& record) {
  Buffer out;
  record.write_json(out);
  return std::string(out.get_view().substr(0, out.size() - 1));
}

// Describes the record that GeneralParser reads from `line`, or its reason for rejecting `line`.
std::string parse_and_describe(std::string_view line) {
  static GeneralParser parser;
  Record record;
  const std::string_view error = parser.parse_record(line, record);
  return error.empty() ? describe_record(record) : fmt::format("rejected: {}", error);
}

std::string generate_utf8_text() {
  switch (generate_number(0, 3)) {
    case 0:
      return generate_text({"a", "\"", "\\", "\\\\\\", "0123456789abcdef"});
    case 1:
      return generate_text(
          {"a", "\"", "\\", "\n", "\t", "\0"s, "\x1f", "\x7f", "错", "😀", "u0041"});
    case 2:
      return generate_text({"plain text ", "b", R"(","body":")", "\"}"});
    default:
      return pick_choice({"", "192.0.2.1"});
  }
}

std::string generate_value() {
  return generate_number(0, 5) == 0 ? generate_bytes() : generate_utf8_text();
}

void fill_record(Record& record, std::string& body) {
  for (int64_t remaining = generate_number(0, 3); remaining > 0; --remaining)
    record.add_header(generate_utf8_text(), generate_value());
  if (generate_number(0, 3) == 0) record.set_error(generate_value());
  if (generate_number(0, 3) == 0) record.set_cursor(generate_utf8_text());
  body = generate_value();
  record.set_body(body);
  if (generate_number(0, 9) == 0) record.set_tombstone();
}

void edit_headers(Record& record, int64_t kind, std::string_view name, std::string_view value) {
  if (kind == 0) record.add_header(name, value);
  if (kind == 1) record.set_default_header(name, value);
  if (kind == 2) record.set_header(name, value);
  if (kind == 3)
    record.remove_headers_if([&](std::string_view candidate) { return candidate == name; });
}

}  // namespace

TEST_CASE("both parsers round-trip a serialized record") {
  run_on_each_instruction_set([&] {
    check_property([&] {
      Record record;
      std::string body;
      fill_record(record, body);
      const std::string line = serialize_record(record);
      const std::vector<char> exact_size_copy(line.begin(),
                                              line.end());  // so that ASan sees any overrun
      Record fast_record;
      expect_true(CompactParser::parse_record({exact_size_copy.data(), exact_size_copy.size()},
                                              fast_record),
                  line);
      Buffer appended_body;
      fast_record.append_body(appended_body);
      expect_equal(appended_body.get_view(), record.get_body());
      expect_true(
          fast_record.may_have_control_bytes() ||
              std::ranges::none_of(record.get_body(), [](char c) { return (c & 0xE0) == 0; }),
          line);
      expect_equal(describe_record(fast_record), describe_record(record));
      expect_equal(parse_and_describe(line), describe_record(record));
      expect_equal(serialize_record(fast_record), line);
    });
  });
}

TEST_CASE("GeneralParser agrees with CompactParser on every line that CompactParser accepts") {
  const std::vector<std::string> fragments{"\"",
                                           "\\",
                                           "{",
                                           "}",
                                           ",",
                                           ":",
                                           " ",
                                           "\t",
                                           "\xff",
                                           "\xe9\x94",
                                           "\\/",
                                           "\\u0041",
                                           "\\u001f",
                                           "\\ud800",
                                           "\\x",
                                           "\\u00",
                                           "null",
                                           "=",
                                           R"(,"error":"e")",
                                           R"(,"body":"b")",
                                           R"({"base64":"QQ=="})",
                                           R"("a":"b")"};
  run_on_each_instruction_set([&] {
    int accepted = 0;
    int rejected = 0;
    check_property([&] {
      Record record;
      std::string body;
      fill_record(record, body);
      const std::string line = mutate_text(serialize_record(record), fragments);
      if (CompactParser::parse_record(line, record)) {
        ++accepted;
        expect_equal(describe_record(record), parse_and_describe(line));
        expect_equal(parse_and_describe(serialize_record(record)), parse_and_describe(line));
      } else {
        ++rejected;
        parse_and_describe(line);
      }
    });
    CHECK(accepted > 500);
    CHECK(rejected > 500);
  });
}

TEST_CASE("GeneralParser agrees with parse_spaced_record() on every line that it accepts") {
  const std::vector<std::string> fragments{
      "\"", "\\", "}", ",", ", ", ":", ": ", " ", "null", R"(, "error": "e")", R"("a": "b")"};
  const auto quote_text = [](std::string_view text) {
    Record record;
    record.set_body(text);
    const std::string line = serialize_record(record);
    return line.substr(std::string_view(R"({"headers":{},"body":)").size(), line.size() - 22);
  };
  int accepted = 0;
  int rejected = 0;
  check_property([&] {
    Record record;
    std::string body;
    fill_record(record, body);
    std::string headers;
    for (const Header& header : record.get_headers()) {
      headers += fmt::format("{}{}: {}", headers.empty() ? "" : ", ", quote_text(header.name),
                             quote_text(header.value));
    }
    const std::string spaced_line = fmt::format(
        R"({{"headers": {{{}}}, "cursor": "c", "body": {}}})", headers, quote_text(body));
    expect_true(CompactParser::parse_spaced_record(spaced_line, record), spaced_line);
    for (const std::string& line : {spaced_line, mutate_text(spaced_line, fragments)}) {
      const bool is_accepted = CompactParser::parse_spaced_record(line, record);
      ++(is_accepted ? accepted : rejected);
      if (!is_accepted) continue;
      expect_equal(describe_record(record), parse_and_describe(line));
      const std::string compact_line = serialize_record(record);
      expect_equal(parse_and_describe(compact_line), parse_and_describe(line));
    }
  });
  CHECK(accepted > 500);
  CHECK(rejected > 500);
}

TEST_CASE("write_json() writes the compact form") {
  Record record;
  record.add_header("a", "1");
  record.add_header("gbk", "\xb4\xed");
  record.mark_error("tool", "first");
  record.mark_error("tool", "second");
  record.set_cursor("c");
  record.set_body("q\"\\\n\x01错");
  CHECK(serialize_record(record) ==
        R"({"headers":{"a":"1","gbk":{"base64":"tO0="}},"error":"tool: first",)"
        R"("cursor":"c","body":"q\"\\\n\u0001错"})");
}

TEST_CASE("set_header() changes only the last header with that name") {
  const std::string line = R"({"headers":{"a":"1","b":"2","b":"3","c":"4"},"body":"x"})";
  Record record;
  REQUIRE(CompactParser::parse_record(line, record));
  CHECK(record.find_header("b") == "3");
  record.set_header("b", "\"new\"");
  record.set_default_header("a", "ignored");
  record.set_header(HeaderName("d"), -5);
  CHECK(serialize_record(record) ==
        R"({"headers":{"a":"1","b":"2","b":"\"new\"","c":"4","d":"-5"},"body":"x"})");
}

TEST_CASE("header edits give the same result on a parsed record and on a built one") {
  const std::vector<std::string> names{"a", "b", "ab", "", "q\""};
  const std::vector<std::string> values{"", "a", "192.0.2.1", ":", ",", "\",\"", "\xff"};
  check_property([&] {
    Record built;
    for (int64_t remaining = generate_number(0, 12); remaining > 0; --remaining)
      built.add_header(pick_choice(names), pick_choice(values));
    const std::string line = serialize_record(built);
    Record parsed;
    expect_true(CompactParser::parse_record(line, parsed), line);
    for (int64_t remaining = generate_number(0, 4); remaining >= 0; --remaining) {
      expect_equal(serialize_record(parsed), serialize_record(built));
      for (const std::string& name : names)
        expect_true(parsed.find_header(name) == built.find_header(name), line);
      const std::string name = pick_choice(names);
      const std::string value = pick_choice(values);
      const int64_t kind = generate_number(0, 3);
      for (Record* record : {&built, &parsed}) edit_headers(*record, kind, name, value);
    }
    expect_equal(describe_record(parsed), describe_record(built));
  });
}

TEST_CASE("a quote in a short header value is escaped at every offset") {
  for (size_t size = 1; size <= 17; ++size) {
    for (size_t offset = 0; offset < size; ++offset) {
      Record record;
      record.add_header("k", std::string(size, 'v').replace(offset, 1, "\""));
      CHECK(record.get_headers()[0].encoded ==
            R"("k":")" + std::string(size, 'v').replace(offset, 1, R"(\")") + '"');
    }
  }
}

TEST_CASE("GeneralParser accepts any JSON encoding of a record") {
  CHECK(parse_and_describe(
            R"( { "body" : "\u9519\/" , "headers" : { "n" : 1.10 , "t" : true } } )") ==
        "<n>=<1.10> <t>=<true> <错/>");
  CHECK(
      parse_and_describe(R"({"headers":{"big":12345678901234567890123},"body":"x","error":"e"})") ==
      "<big>=<12345678901234567890123> error <e> <x>");
  CHECK(parse_and_describe(R"({"b\u006fdy":{"base64":""}})") == "<>");
  CHECK(parse_and_describe(R"({"headers":{"gone":null},"error":null,"cursor":null,"body":null})") ==
        "null");
}

TEST_CASE("GeneralParser rejects a line that is not a record, and gives the reason") {
  CHECK(parse_and_describe("plain") == "rejected: it is not a JSON object");
  CHECK(parse_and_describe(R"(["body"])") == "rejected: it is not a JSON object");
  CHECK(parse_and_describe(R"({"body":"x",})") == "rejected: it is not a JSON object");
  CHECK(parse_and_describe("{}") == "rejected: it has no \"body\"");
  CHECK(parse_and_describe(R"({"body":"x"}{"body":"y"})") ==
        "rejected: more follows the JSON object");
  CHECK(parse_and_describe(R"({"body":"x","body":"y"})") == "rejected: it has a key twice");
  CHECK(parse_and_describe(R"({"level":"info","body":"x"})")
            .starts_with("rejected: it has a key besides"));
  for (const auto* body : {"1", "nul", "{}", R"({"base64":"!!!!"})", R"({"base64":"QQ"})",
                           R"({"base64":"QQ == "})", R"("\ud800")"}) {
    CHECK(parse_and_describe(fmt::format(R"({{"body":{}}})", body))
              .starts_with("rejected: \"body\" is not"));
  }
  for (const auto* value : {"[]", "tru", "1x", R"({"a":1})"}) {
    CHECK(parse_and_describe(fmt::format(R"({{"headers":{{"a":{}}},"body":""}})", value))
              .starts_with("rejected: a header is not"));
  }
}

TEST_CASE("GeneralParser parses a record with more headers than QuoteIndex can store") {
  Record record;
  for (int i = 0; i < 2000; ++i) record.add_header(std::to_string(i), "v");
  Record fast_record;
  CHECK_FALSE(CompactParser::parse_record(serialize_record(record), fast_record));
  CHECK(parse_and_describe(serialize_record(record)) == describe_record(record));
}

}  // namespace runnel::test
