
#include "tools/flume-import/translators/java_regex.hpp"
#include "common/base/error.hpp"
#include "common/regex/regex.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::flume_import {
namespace {

bool matches_java_regex(std::string_view java_text, std::string_view subject) {
  return Regex(translate_regex(java_text).to_pcre("^(?:", ")$")).find_match(subject) ==
         Regex::Result::match;
}

}  // namespace

TEST_CASE("a translated Java regex matches the same text, or is rejected") {
  CHECK(matches_java_regex(R"([\w-.]+)", "a-b.c"));
  CHECK(matches_java_regex(R"([a-c[x-z]]+)", "az"));
  CHECK(matches_java_regex(R"([[:a:]]+)", ":a"));
  CHECK(matches_java_regex(R"(\p{Alpha}\P{Digit}[\p{XDigit}_]\p{IsHan}\pL)", "a错_错é"));
  CHECK(matches_java_regex(R"(\u9519\uD83D\uDE00\x41\0101\xE9)", "错😀AAé"));
  CHECK(matches_java_regex(R"((?<a>.)\k<a>(?<=..)\Q([\E)", "错错(["));
  CHECK(matches_java_regex(".*x", "\xB4\xEDx"));
  CHECK(matches_java_regex("[$]a$\\n", "$a\n"));
  CHECK(matches_java_regex("(?m)a$\\nb", "a\nb"));
  CHECK(translate_regex(R"((a)(?:b)(?<n>c)([(]))", {"x", "y"}).text == "(?<x>a)(?:b)(?<y>c)([(])");
  for (const char* java_text :
       {"[a-z&&[^b]]", "(?U)a", "(?x)a", R"(\p{InGreek})", "(a", "[a", "a\\"}) {
    CHECK_THROWS_AS(translate_regex(java_text), UsageError);
  }
}

TEST_CASE("Java replacement strings are translated, or rejected") {
  const PcrePattern pattern = translate_regex("(a)(?<n>b)");
  CHECK(translate_replacement(R"($12${n}\$\\\n$0)", pattern) == R"(${1}2${2}$$\n${0})");
  for (const char* java_text : {"$3", "$", "$x", "${m}", "\\"}) {
    CHECK_THROWS_AS(translate_replacement(java_text, pattern), UsageError);
  }
}

TEST_CASE("simple file name regexes are converted to globs") {
  CHECK(convert_regex_to_glob(R"(^app.*\.log$)") == "app*.log");
  CHECK(convert_regex_to_glob("a.b.+") == "a?b?*");
  for (const char* java_text : {"a*", "*.log", R"(\d)", "a|b", ".*?", "[ab]", "错."}) {
    CHECK_FALSE(convert_regex_to_glob(java_text));
  }
}

}  // namespace runnel::flume_import
