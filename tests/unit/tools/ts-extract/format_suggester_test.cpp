#include "tools/ts-extract/format_suggester.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::ts_extract {
namespace {

Suggestion suggest_for_body(std::string_view body) {
  return suggest_options(body, {.zone = "UTC", .now = "2027-01-04"});
}

}  // namespace

TEST_CASE("a format is suggested for a time that is not detected") {
  for (const auto& [body, advice] : std::initializer_list<std::pair<const char*, const char*>>{
           {"paid at 15/Jun/2026:08:00:00 +0800", "--format 'dd/MMM/yyyy:HH:mm:ss' would match"},
           {"paid 2026-06-15T08:00:00.5Z", R"(--format "yyyy-MM-dd'T'HH:mm:ss.SSS" would match)"},
           {"081109 203615 148 INFO x", "--format 'yyMMdd HHmmss' would match"},
           {"20171223-22:16:0:119|Step|x", "--format 'yyyyMMdd-HH:mm:ss:SSS' would match"},
           {"- 1117838570 x", "--format '%s' would match"},
           {"7 node-2 unix.hw down 1077804742123 1", "--format '%s%3N' would match"},
           {"15-Mär-2026 18:54:42 up", "--locale de --format 'dd-MMM-yyyy HH:mm:ss' would match"},
           {"06/07/2026 8:00 PM",
            "--format 'MM/dd/yyyy hh:mm a' would match, or if the day is first, --format "
            "'dd/MM/yyyy hh:mm a'"},
           {"26/06/15 08:00:00",
            "--format 'yy/MM/dd HH:mm:ss' would match, or if the day is first, --format 'dd/MM/yy "
            "HH:mm:ss'"},
           {"2026-06-15 08:00:00 CST due 01.01.2020 00:00",
            "the zone is unknown or ambiguous; name it with --tz"},
           {"no time", ""}}) {
    CHECK(suggest_for_body(body).advice == advice);
  }
}

TEST_CASE("a suggestion accounts for the options that missed") {
  const ExtractorOptions options{.json_paths = {"at"}, .zone = "UTC", .now = "2027-01-04"};
  CHECK(suggest_options(R"({"ts":1781481600})", options)
            .advice.starts_with("the time is detected without"));
  CHECK(suggest_options(R"({"born":"1990-01-01 00:00","at":"260615 080000"})", options,
                        "260615 080000")
            .advice == "--format 'yyMMdd HHmmss' would match");
}

TEST_CASE("a suggestion quotes only the time") {
  CHECK(suggest_for_body("token=abc paid 2026-06-15 08:00:00 password=xyz").excerpt ==
        "...2026-06-15 08:00:00...");
  CHECK(suggest_for_body("token=abc").excerpt.empty());
}

}  // namespace runnel::ts_extract
