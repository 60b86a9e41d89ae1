#include "tools/ts-extract/extractor.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"

namespace runnel::ts_extract {
namespace {

using namespace runnel::test;

std::string extract_as_text(Extractor& extractor, std::string_view body) {
  Record record;
  record.set_body(body);
  const EventTime time = extractor.extract_time(record);
  return time ? std::to_string(time.value) : std::string(time.error);
}

std::string extract_with_format(const std::string& format, std::string_view body,
                                const std::string& zone = "UTC",
                                const std::string& now = "2026-06-15") {
  Extractor extractor({.formats = {format}, .zone = zone, .now = now});
  return extract_as_text(extractor, body);
}

std::string extract_from_json(std::string_view body, const std::string& path = "ts") {
  Extractor extractor({.json_paths = {path}, .zone = "UTC", .now = "2026-06-15"});
  return extract_as_text(extractor, body);
}

std::string extract_json_value(std::string_view value) {
  return extract_from_json(fmt::format(R"({{"ts":{}}})", value));
}

}  // namespace

TEST_CASE("a format is found anywhere in the line") {
  CHECK(extract_with_format("yyyy/MM/dd HH:mm:ss", "web-1 [2026/06/15 00:00:00] x") ==
        "1781481600000");
  CHECK(extract_with_format("%d/%b/%Y:%T %z", R"(- [15/Jun/2026:08:00:00 +0800] "GET")") ==
        "1781481600000");
  CHECK(extract_with_format("yyyy-MM-dd HH:mm:ss,SSS", "2026-06-15 08:00:00,045 INFO",
                            "Asia/Shanghai") == "1781481600045");
  CHECK(extract_with_format("yyyyMMddHHmmss", "id 123 at 20260615000000.") == "1781481600000");
  CHECK(extract_with_format("M/d/yy h:mm a", "6/15/26 12:00 am") == "1781481600000");
  CHECK(extract_with_format("yyyy年M月d日", "于2026年6月15日") == "1781481600000");
  CHECK(extract_with_format("yyyy-MM-dd'T'HH:mm:ss'Z'", "2026-06-15T00:00:00Z", "Asia/Shanghai") ==
        "1781481600000");
  CHECK(extract_with_format("YYYY-MM-dd HH:mm:ss", "2025-12-29 10:00:00 x") == "1767002400000");
  CHECK(extract_with_format("audit(%s.%3N", "type=X msg=audit(1781481600.5:7)") == "1781481600500");
}

TEST_CASE("month, weekday and zone names are parsed in English and Chinese") {
  for (const auto& [format, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"yyyy年MMMd日 EEE ah:mm z", "2026年6月15日 周一 上午8:00 中国标准时间"},
           {"dd-MMMM-yy hh.mm a XXX", "14-六月-26 11.00 下午 -01:00"},
           {"EEEE, MMMM d, yyyy G h:mm a zzzz",
            "Sunday, June 14, 2026 AD 5:00\u202Fp.m. Pacific Daylight Time"},
           {"yyyy-MM-dd HH:mm ZZZ", "2026-06-15 02:00 Europe/Berlin x"},
           {"yyyy-MM-dd HH:mm z", "2026-06-15 02:00 CEST Start Time"},
           {"xxxx-'W'ww-e", "2026-W25-1"},
           {"%G-W%V %a", "2026-W25 Mon"}}) {
    CHECK(extract_with_format(format, text) == "1781481600000");
  }
  CHECK(extract_with_format("YYYY-'W'ww-e", "2026-W01-1") == "1766966400000");
  CHECK(extract_with_format("YYYY-'W'ww-e", "2025-W53-1") == "no such date or time");
  for (const char* zone : {"Mars/Olympus", "IST", "Lunar Standard Time", "America/Argentina"}) {
    CHECK(extract_with_format("yyyy-MM-dd z", fmt::format("2026-06-15 {}", zone)) ==
          TimestampFields::unknown_zone_error);
  }
}

TEST_CASE("JSON may follow a text prefix, and contain a formatted time") {
  CHECK(extract_from_json(R"(2020-01-01 [main] {x} INFO { "a":{"ts":1},"ts":1781481600})") ==
        "1781481600000");
  CHECK(extract_from_json(R"([INFO] {"ts":"15/Jun/2026:08:00:00 +0800"})") == "1781481600000");
  CHECK(extract_from_json(R"(x {"a":{"ts":1781481600},"ts":17)") ==
        "the body is not a JSON object or array");
  Extractor extractor({.json_paths = {"at"}, .formats = {"dd.MM.yyyy", "yyyyMMdd"}, .zone = "UTC"});
  CHECK(extract_as_text(extractor, R"({"born":"01.02.1990","at":20260615})") == "1781481600000");
}

TEST_CASE("an offset after GMT or UTC is applied") {
  for (const char* zone : {"GMT+8", "GMT+8:00", "UTC+08:00", "GMT+0800", "+08"}) {
    CHECK(extract_with_format("yyyy-MM-dd HH:mm z", fmt::format("2026-06-15 08:00 {} x", zone)) ==
          "1781481600000");
  }
  CHECK(extract_with_format("yyyy-MM-dd HH:mm z", "2026-06-15 08:00 CST+8") ==
        "no time in the given format");
}

TEST_CASE("an invalid date is an error, and is not normalized") {
  CHECK(extract_with_format("yyyy/MM/dd", "2025/13/45 then 2025/12/01") == "no such date or time");
  CHECK(extract_with_format("yyyy/MM/dd", "2025/02/29") == "no such date or time");
  CHECK(extract_with_format("yyyy/MM/dd", "12025/02/01 2025/02/011") ==
        "no time in the given format");
}

TEST_CASE("a missing year follows --now across the new year") {
  CHECK(extract_with_format("MMM d HH:mm:ss", "Dec 31 23:59:58 sw1", "UTC",
                            "2027-01-01T00:00:03Z") == "1798761598000");
  CHECK(extract_with_format("MMM d HH:mm:ss", "Jan  1 00:00:01 sw1", "UTC",
                            "2026-12-31T23:59:57Z") == "1798761601000");
}

TEST_CASE("a skipped or repeated local time uses the offset from before the transition") {
  Extractor berlin(
      {.formats = {"yyyy-MM-dd HH:mm:ss"}, .zone = "Europe/Berlin", .now = "2026-06-15"});
  CHECK(extract_as_text(berlin, "2026-03-29 02:30:00 job") == "1774747800000");
  CHECK(extract_as_text(berlin, "2026-10-24 12:00:00") == "1792836000000");
  CHECK(extract_as_text(berlin, "2026-10-25 02:30:00") == "1792888200000");
  CHECK(extract_as_text(berlin, "2026-10-25 12:00:00") == "1792926000000");
  CHECK(extract_as_text(berlin, "2026-10-25 02:30:00") == "1792888200000");
}

TEST_CASE("--tz resolves an ambiguous zone abbreviation") {
  const auto extract_in_zone = [](const std::string& zone) {
    return extract_with_format("EEE MMM dd HH:mm:ss z yyyy", "Thu Jan 15 08:00:00 CST 2026", zone);
  };
  CHECK(extract_in_zone("Asia/Shanghai") == "1768435200000");
  CHECK(extract_in_zone("America/Chicago") == "1768485600000");
  CHECK(extract_in_zone("UTC") == "the zone is unknown or ambiguous; name it with --tz");
}

TEST_CASE("common mistakes in a format are usage errors") {
  const auto is_rejected = [](const std::string& format, std::string_view expected_text) {
    return throws_error_containing(expected_text, [&] { TimeFormat{format}; });
  };
  CHECK(is_rejected("yyyy-MM-dd hh:mm:ss", "write HH"));
  CHECK(is_rejected("YYYY-MM-DD", "write dd"));
  CHECK(is_rejected("yyyy-mm-dd HH:mm", "MM and %m are months"));
  CHECK(is_rejected("yyyy-MM-dd HH:mm:SS", "write ss"));
  CHECK(is_rejected("HH:mm:ss", "a month and a day"));
  CHECK(is_rejected("", "a month and a day"));
  CHECK(is_rejected("yyyy-MM-dd 'T", "not closed"));
  CHECK(is_rejected("%F %T.%99999N%d", "at most 18 digits"));
  CHECK(is_rejected("%F %Q", "'%Q'"));
}

TEST_CASE("times formatted by Abseil round-trip in any order") {
  check_property([] {
    const std::string zone =
        pick_choice({"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"});
    const std::string format = pick_choice({"%F %T", "%Y%m%d%H%M%S", "%a %b %e %T %Y", "%D %r",
                                            "%Y.%j %T", "%d/%B/%Y:%T %z", "%F %T %Z"});
    absl::TimeZone rules;
    absl::LoadTimeZone(zone, &rules);
    Extractor extractor({.formats = {format}, .zone = zone, .now = "2026-06-15"});
    int64_t time =
        generate_number(0, 1) == 0 ? generate_number(1'000'000'000, 1'800'000'000) : 1'792'890'000;
    for (int i = 0; i < 5; ++i) {
      time += generate_number(-40'000, 40'000);
      const absl::Time instant = absl::FromUnixSeconds(time);
      const bool has_offset = format.ends_with('z') || format.ends_with('Z');
      const auto expected = has_offset ? instant : rules.At(rules.At(instant).cs).pre;
      expect_equal(
          extract_as_text(extractor, "7 " + absl::FormatTime(format, instant, rules) + " 8"),
          std::to_string(absl::ToUnixMillis(expected)));
    }
  });
}

TEST_CASE("any pattern compiles or is a usage error") {
  check_property([] {
    const std::string pattern =
        mutate_text(pick_choice({"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "%F %T.%3N %z"}),
                    {"%", "'", "(", "\\", "S", "9999999", "\xff", "d", "%s"});
    try {
      extract_with_format(pattern, "2026-06-15T00:00:00.000Z 2026-06-15 00:00:00.000 +0000");
    } catch (const UsageError& error) {
      expect_true(std::string_view(error.what()).starts_with("invalid --format"), error.what());
    }
  });
}

TEST_CASE("an epoch's unit is inferred from its magnitude, with no rounding error") {
  CHECK(extract_json_value("1781481600") == "1781481600000");
  for (const char* value :
       {"1781481600123", "\"1781481600123\"", "1781481600123456", "1781481600123456789",
        "1781481600.123", "1.781481600123456e+18", "\"2026-06-15T08:00:00.1239+08:00\""}) {
    CHECK(extract_json_value(value) == "1781481600123");
  }
  CHECK(parse_epoch("86400", EpochUnit::millis) == 86400);
  check_property([] {
    const int64_t millis = generate_number(315'532'800'000, 9'000'000'000'000);
    const std::string text =
        pick_choice({fmt::format("{}.{:03}9", millis / 1000, millis % 1000),
                     fmt::format("00{}", millis), fmt::format("{}999", millis),
                     fmt::format("{}999999.5", millis), fmt::format("{}e-3", millis)});
    expect_true(parse_epoch(text, EpochUnit::by_magnitude) == millis, text);
    parse_epoch(mutate_text(text, {"e", "-", ".", "e32767", "0"}), EpochUnit::by_magnitude);
  });
}

TEST_CASE("each kind of miss in JSON has a distinct error") {
  CHECK(extract_json_value("0") == "the time is before 1980; see --not-before");
  CHECK(extract_json_value("4102444800") == "the time is over a year ahead; see --not-after");
  CHECK(extract_json_value("1e999") == "the time is over a year ahead; see --not-after");
  CHECK(extract_json_value("null") == "the field 'ts' is not a number or a string");
  CHECK(extract_json_value("\"soon\"") ==
        "the time is neither an epoch number nor in a common format; give --format");
  CHECK(extract_from_json(R"({"x":{"ts":1781481600}})") == "no field 'ts'");
  CHECK(extract_from_json("{}") == "no field 'ts'");
  for (const char* body : {R"({"ts":)", R"({"ts":1781481600)", "plain", "", "17"}) {
    CHECK(extract_from_json(body) == "the body is not a JSON object or array");
  }
}

TEST_CASE("--json accepts dotted paths and JSON pointers") {
  const std::string body =
      R"({"x":{"ts":1},"a":{"b":[0,1781481600]},"c.d/e":1781481601,"\u65f6":1781481602})";
  CHECK(extract_from_json(body, "a.b.1") == "1781481600000");
  CHECK(extract_from_json(body, "/a/b/1") == "1781481600000");
  CHECK(extract_from_json(body, "/c.d~1e") == "1781481601000");
  CHECK(extract_from_json(body, "时") == "1781481602000");
  CHECK(extract_from_json(body, "a.b.2") == "no field 'a.b.2'");
  CHECK(extract_from_json(body, "x.ts.y") == "no field 'x.ts.y'");
  check_property([&] {
    const std::string text = mutate_text(body, {"\"", "\\", "{", "}", "[", "]", ",", ":", "\xb4"});
    expect_true(!extract_from_json(text, pick_choice({"a.b.1", "时", "nope"})).empty(), text);
  });
}

TEST_CASE("the time is extracted from JSON in GBK or Latin-1, or after a BOM") {
  CHECK(extract_from_json("{\"m\":\"\xb4\xed\x81\x5c\",\"ts\":1781481600}") == "1781481600000");
  CHECK(extract_from_json("{\"m\":\"\\\"caf\xe9\\\"\",\"ts\":1781481600}") == "1781481600000");
  CHECK(extract_from_json("\xef\xbb\xbf{\"ts\":1781481600}") == "1781481600000");
}

}  // namespace runnel::ts_extract
