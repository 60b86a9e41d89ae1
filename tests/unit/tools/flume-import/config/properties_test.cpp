#include <fmt/format.h>

#include "common/base/text.hpp"
#include "tests/support/property.hpp"
#include "tools/flume-import/config/properties.hpp"
#include "tools/flume-import/env_reference.hpp"

namespace runnel::flume_import {

using namespace runnel::test;

namespace {

// Formats each property as "LINE KEY=VALUE", followed by " ?" if decoding it produced a warning.
std::string describe_properties(std::string_view text,
                                CleanupMode cleanup_mode = CleanupMode::strip) {
  std::vector<std::string> entries;
  for (const Property& property : parse_properties(text)) {
    const DecodedValue value = decode_value(property.raw_value, cleanup_mode);
    entries.push_back(fmt::format("{} {}={}{}", property.line, property.key, value.text,
                                  value.warnings.empty() ? "" : " ?"));
  }
  return join_items(entries, "|");
}

struct EncodedValue {
  std::string decoded;
  std::string encoded;
};

// The text starts and ends with a letter, because Flume trims values. The last fragment contains
// unescaped separators, so it is not used in a key.
EncodedValue generate_encoded_value(bool is_key) {
  static const std::vector<EncodedValue> fragments{
      {"a", "a"},        {"a", "\\u0061"}, {"=", "\\="},      {":", "\\:"},
      {" ", "\\ "},      {"\\", "\\\\"},   {"\t", "\\t"},     {"\n", "\\n"},
      {"错", "错"},      {"à", "à"},       {"错", "\\u9519"}, {"😀", "\\ud83d\\uDE00"},
      {"b", "\\\n   b"}, {"!", "\\\r\n!"}, {"\"", "\""},      {"$", "$"},
      {"x=: y", "x=: y"}};
  EncodedValue text{"k", "k"};
  for (int64_t count = generate_number(0, 8); count > 0; --count) {
    const EncodedValue& fragment =
        fragments[generate_number(0, std::ssize(fragments) - (is_key ? 2 : 1))];
    text.decoded += fragment.decoded;
    text.encoded += fragment.encoded;
  }
  return {text.decoded + "z", text.encoded + "z"};
}

}  // namespace

TEST_CASE("properties are parsed like java.util.Properties") {
  CHECK(describe_properties("a=1\nb : 2\r\nc 3\rd\n\n  e\t=  =5") ==
        "1 a=1|2 b=2|3 c=3|4 d=|6 e==5");
  CHECK(describe_properties("# a=1\\\n! b\nc=x\\\n  y\\\\\nd=\\\n#e\\") == "3 c=xy\\|5 d=#e");
  CHECK(describe_properties("a=\\d\nb=\\\\d\nc=\\u0020x\\t\nd=\\u12") ==
        "1 a=d ?|2 b=\\d|3 c=x|4 d=u12 ?");
  CHECK(describe_properties("a=caf\xE9\nb=café\nc=\\ud83d") == "1 a=café ?|2 b=café ?|3 c=\uFFFD");
}

TEST_CASE("Unicode whitespace, quotes and trailing comments are removed from property values") {
  CHECK(describe_properties("\uFEFFa\u3000=\u00A0x\u3000\u200B\nb=x\xA1\xA1\nc=x\xA0") ==
        "1 a=x|2 b=x|3 c=x");
  CHECK(describe_properties("# \xB4\xED\x81\x5C\na=x # \xB4\xED\nb=x#y") == "2 a=x ?|3 b=x#y");
  CHECK(describe_properties("a=\"x # y\" # z\nb='x'\nc=“x”\nd='T'x'Z'") ==
        "1 a=x # y ?|2 b=x ?|3 c=x ?|4 d='T'x'Z'");
  CHECK(describe_properties("a=\"(x)\"\nb=\"^x\"\nc=x # y", CleanupMode::preserve) ==
        "1 a=\"(x)\" ?|2 b=^x ?|3 c=x # y ?");
}

TEST_CASE("every encoding of a property decodes to the same key and value") {
  check_property([] {
    const std::vector<std::string> whitespace{" ", "\t", "\f", "\u3000", "\u00A0"};
    std::vector<std::pair<std::string, std::string>> expected;
    std::string text;
    for (int64_t count = generate_number(1, 4); count > 0; --count) {
      const EncodedValue key = generate_encoded_value(true);
      const EncodedValue value = generate_encoded_value(false);
      expected.emplace_back(key.decoded, value.decoded);
      text += generate_text({"\n", "# \xB4\xED\\\n", " ! a=b\r\n", " "});
      text += key.encoded + generate_text(whitespace) + pick_choice({"=", ":", " "}) +
              generate_text(whitespace);
      text += value.encoded + generate_text(whitespace) + pick_choice({"\n", "\r\n", "\r"});
    }
    const std::vector<Property> properties = parse_properties(text);
    expect_true(properties.size() == expected.size(), text);
    for (size_t i = 0; i < expected.size(); ++i) {
      expect_equal(properties[i].key, expected[i].first);
      expect_equal(decode_value(properties[i].raw_value, CleanupMode::strip).text,
                   expected[i].second);
    }
  });
}

TEST_CASE("arbitrary bytes decode to properties in valid UTF-8") {
  check_property([] {
    const std::string text =
        generate_bytes() + generate_text({"\\", "\\u", "d800", "\n", "=", "\"", " #"});
    for (const Property& property : parse_properties(text)) {
      expect_true(is_utf8(property.key + decode_value(property.raw_value, CleanupMode::strip).text),
                  text);
    }
  });
}

}  // namespace runnel::flume_import
