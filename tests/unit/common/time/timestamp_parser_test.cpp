#include "common/time/timestamp_parser.hpp"

#include <fmt/format.h>

#include "common/time/timestamp_fields.hpp"
#include "tests/support/property.hpp"

namespace runnel {
namespace {

using namespace runnel::test;
using Style = TimestampParser::Style;

constexpr int64_t january_4_2027_millis = 1'799'020'800'000;

// Returns "TIME TRUST|REST" with TIME in UTC, or the error, or "none".
std::string describe_parse(TimestampParser& parser, std::string_view text, Style style) {
  const auto result = parser.parse_timestamp(text, style);
  if (result.text.empty()) return "none";
  if (!result.time) return std::string(result.time.error);
  const absl::Time instant = absl::FromUnixMillis(result.time.value);
  return fmt::format("{} {}|{}",
                     absl::FormatTime("%Y-%m-%d %H:%M:%S", instant, absl::UTCTimeZone()),
                     format_time_trust(result.trust), text.substr(result.text.size()));
}

TimestampParser make_parser(const std::string& zone = "UTC", int64_t now = january_4_2027_millis) {
  TimestampParser parser(zone);
  parser.set_current_time(now);
  return parser;
}

std::string describe_parse(std::string_view text, Style style = Style::log) {
  TimestampParser parser = make_parser();
  return describe_parse(parser, text, style);
}

const std::vector<std::pair<std::string, std::string>> suffix_examples{
    {"2026-06-15 08:00:00 +09 LOG:  x", "2026-06-14 23:00:00 offset| LOG:  x"},
    {"2026-06-15 08:00:00 -03 ann@db LOG:", "2026-06-15 11:00:00 offset| ann@db LOG:"},
    {"2026-06-15 08:00:00 +11 LOG:", "2026-06-14 21:00:00 offset| LOG:"},
    {"2026-06-15 08:00:00  +0800 x", "2026-06-15 00:00:00 offset| x"},
    {"2026-06-15 08:00:00\t+08:00\tx", "2026-06-15 00:00:00 offset|\tx"},
    {"2026-06-15 08:00:00|+0800|x", "2026-06-15 00:00:00 offset||x"},
    {"2026-06-15 08:00:00,12+08:00 x", "2026-06-15 00:00:00 offset| x"},
    {"2026-06-15 08:00:00 +5:30 x", "2026-06-15 02:30:00 offset| x"},
    {"2026-06-15 08:00:00 +0800 CST m=+1", "2026-06-15 00:00:00 offset| m=+1"},
    {"2026-06-15 08:00:00 UTC +08:00 x", "2026-06-15 00:00:00 offset| x"},
    {"2026-06-15 08:00:00 CEST+0200 x", "2026-06-15 06:00:00 offset| x"},
    {"2026-06-15 08:00:00 (CEST) x", "2026-06-15 06:00:00 offset| x"},
    {"2026-06-15 08:00:00 [+08:00] x", "2026-06-15 00:00:00 offset| x"},
    {"2026-06-15 08:00:00 US/Pacific x", "2026-06-15 15:00:00 offset| x"},
    {"2026-06-15 08:00:00 Pacific Daylight Time x", "2026-06-15 15:00:00 offset| x"},
    {"2026-06-15 08:00:00 北京时间 x", "2026-06-15 00:00:00 offset| x"},
    {"2026-06-15 13:00:00 PM EDT x", "2026-06-15 17:00:00 offset| x"},
    {"2026-06-15 8:00:00PM utc x", "2026-06-15 20:00:00 offset| x"},
    {"2026-06-15t08:00:00z x", "2026-06-15 08:00:00 offset| x"},
    {"20260615080000.000000+480 x", "2026-06-15 00:00:00 offset| x"},
    {"Mon Jun 15 08:00:00 +08 2026 backup", "2026-06-15 00:00:00 offset| backup"},
    {"Mon Jun 15 08:00:00 +0800 CST 2020 x", "2020-06-15 00:00:00 offset| x"},
    {"Jun 15 08:00:00  2020\tx", "2020-06-15 08:00:00 year|\tx"},
    {"Jun 15 08:00:00, 2020: x", "2020-06-15 08:00:00 year|: x"},
    {"Jun 15 08:00:00 UTC x", "2026-06-15 08:00:00 guess| x"},
    {"Aug 12 2026 12:14:24.412 mdt: %SYS", "2026-08-12 18:14:24 offset|: %SYS"},
    {"06-15 08:00:00.123  2005  2005 I x", "2026-06-15 08:00:00 guess|  2005  2005 I x"},
    {"2026-06-15 08:00:00 -10 degrees", "2026-06-15 08:00:00 year| -10 degrees"},
    {"2026-06-15 08:00:00,-1000,x", "2026-06-15 08:00:00 year|,-1000,x"},
    {"2026-06-15 08:00:00Z -1000 credits", "2026-06-15 08:00:00 offset| -1000 credits"},
    {"2026-06-15 08:00:00 cat x", "2026-06-15 08:00:00 year| cat x"},
    {"2026-06-15 08:00:00 Start Time x", "2026-06-15 08:00:00 year| Start Time x"}};

}  // namespace

TEST_CASE("a missing year is the latest that is at most a week ahead") {
  TimestampParser parser = make_parser();
  for (const Style style : {Style::log, Style::syslog}) {
    CHECK(describe_parse(parser, "Jun 15 08:00:00", style) == "2026-06-15 08:00:00 guess|");
    CHECK(describe_parse(parser, "Jan 11 00:00:00", style) == "2027-01-11 00:00:00 guess|");
    CHECK(describe_parse(parser, "Jan 11 00:00:01", style) == "2026-01-11 00:00:01 guess|");
    CHECK(describe_parse(parser, "Jan 11 00:00:00", style) == "2027-01-11 00:00:00 guess|");
    CHECK(describe_parse(parser, "Feb 29 08:00:00", style) == "2024-02-29 08:00:00 guess|");
    CHECK(describe_parse(parser, "Feb 30 08:00:00", style) == "no such date or time");
  }
  parser = make_parser("Asia/Tokyo");
  CHECK(describe_parse(parser, "Jan 11 09:00:00", Style::log) == "2027-01-11 00:00:00 guess|");
  parser = make_parser("UTC", january_4_2027_millis - max_guess_ahead_millis);
  CHECK(describe_parse(parser, "Jan  2 00:00:00", Style::log) == "2027-01-02 00:00:00 guess|");
}

TEST_CASE("a zone in a syslog header may be in lower case, where no host can be") {
  for (const Style style : {Style::cisco, Style::syslog}) {
    CHECK(describe_parse("Aug 12 2026 12:14:24.412 mdt: %SYS-5-X: hi", style) ==
          "2026-08-12 18:14:24 offset|: %SYS-5-X: hi");
    CHECK(describe_parse("Aug 12 12:14:24 Cest 2026 h", style) == "2026-08-12 10:14:24 offset| h");
    CHECK(describe_parse("Aug 12 12:14:24 cst: %SYS", style) ==
          TimestampFields::unknown_zone_error);
    CHECK(describe_parse("Aug 12 12:14:24 msk sshd: x", style) ==
          "2026-08-12 12:14:24 guess| msk sshd: x");
  }
  CHECK(describe_parse("Aug 12 12:14:24 berlin: %SYS", Style::cisco) ==
        TimestampFields::unknown_zone_error);
  CHECK(describe_parse("Aug 12 12:14:24 core: %SYS", Style::syslog) ==
        "2026-08-12 12:14:24 guess| core: %SYS");
}

TEST_CASE("a year or zone after the time is applied, and other text is not") {
  for (const auto& [text, expected] : suffix_examples) CHECK(describe_parse(text) == expected);
}

TEST_CASE("an offset or zone that cannot be applied is an error") {
  for (const char* suffix :
       {"Z+01:00 b", " Z+01:00", "+08:00Z", " \u221207:00", "Z +01:00", "+08:00 +0900", "+25:00",
        " +0860", "+8", "-09:00:00", " +10 points", " CST-8", " UTC +8 x", " GMT+99"}) {
    CHECK(describe_parse(fmt::format("2026-07-08 01:02:03.004{}", suffix)) == unclear_offset_error);
  }
  for (const char* suffix : {" IRST x", " (PST)", " W. Europe Standard Time", " XYZ: %SYS"}) {
    CHECK(describe_parse(fmt::format("2026-07-08 01:02:03{}", suffix)) ==
          TimestampFields::unknown_zone_error);
  }
}

TEST_CASE("a default zone that is an offset resolves an ambiguous abbreviation") {
  TimestampParser parser = make_parser("+08:00");
  CHECK(describe_parse(parser, "2026-06-15 08:00:00 CST", Style::log) ==
        "2026-06-15 00:00:00 offset|");
  CHECK(describe_parse(parser, "2026-06-15 08:00:00 IST", Style::log) ==
        TimestampFields::unknown_zone_error);
}

TEST_CASE("the cached minute never changes a result") {
  TimestampParser reused_parser = make_parser();
  check_property([&] {
    const auto style = static_cast<Style>(generate_number(0, static_cast<int>(Style::log)));
    const std::string text =
        suffix_examples.at(generate_number(0, std::ssize(suffix_examples) - 1)).first;
    const std::string mutated_text = mutate_text(
        text, {" ", ":", "1", "PM", "+08", "-10", "UTC", ",", ".5", " 2026", "[", "Z", ": %", "x"});
    for (const std::string& line : {text, mutated_text, text})
      expect_equal(describe_parse(reused_parser, line, style), describe_parse(line, style));
  });
}

}  // namespace runnel
