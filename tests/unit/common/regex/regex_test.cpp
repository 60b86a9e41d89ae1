#include "common/regex/regex.hpp"

#include "common/base/units.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel {
namespace {

bool has_match(std::string_view pattern, std::string_view subject, Regex::Options options = {}) {
  return Regex(pattern, options).find_match(subject) == Regex::Result::match;
}

}  // namespace

TEST_CASE("a pattern with a Unicode escape or option matches characters") {
  for (const char* pattern :
       {R"(^\p{Han}$)", R"(^[\p{L}]$)", R"(^\pL$)", R"(^\P{Latin}$)", R"(^\X$)",
        R"(^[\x{4e00}-\x{9fff}]$)", R"(^\N{U+4E2D}$)", R"((*UCP)^\w$)", "(*LF)(*UTF)^.$"}) {
    CAPTURE(pattern);
    CHECK(has_match(pattern, "中"));
  }
  CHECK(has_match(R"(\p{Han})", "\xFF 中"));
  CHECK_FALSE(has_match(R"(\p{Lu})", "é"));
}

TEST_CASE("text that only resembles a Unicode escape leaves a pattern in byte mode") {
  CHECK(has_match(R"(^C:\\path\xFF$)", "C:\\path\xFF"));
  CHECK(has_match(R"(^\Q\p\E\x{ff}$)", "\\p\xFF"));
  CHECK(has_match(R"(\p{Han}$)", R"(\p{Han}$)", {.is_literal = true}));
}

TEST_CASE("$ matches only at the end of the subject, except in multi-line mode") {
  CHECK(has_match(R"(^\d+$)", "123"));
  CHECK_FALSE(has_match(R"(^\d+$)", "123\n"));
  CHECK(has_match(R"(^\d+\Z)", "123\n"));
  CHECK(has_match(R"((?m)^\d+$)", "a\n123\nb"));
}

TEST_CASE("the interpreter has a heap limit") {
  Regex regex("(*NO_JIT)^(a|b)*END");
  // This subject needs about 300M, but stays below the limit on backtracking.
  CHECK(regex.find_match(std::string(mebibyte, 'a') + "END") == Regex::Result::limit_exceeded);
  CHECK(regex.find_match(std::string(10'000, 'a') + "END") == Regex::Result::match);
}

}  // namespace runnel
