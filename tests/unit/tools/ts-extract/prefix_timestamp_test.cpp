#include "tools/ts-extract/prefix_timestamp.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"
#include "tools/ts-extract/extractor.hpp"

namespace runnel::ts_extract {
namespace {

using namespace runnel::test;

const ExtractorOptions default_options{.zone = "Asia/Shanghai", .now = "2026-06-20"};

// Returns the time in `body` as milliseconds after 2026-06-15 08:00 in Shanghai, or the error.
std::string extract_relative_time(Extractor& extractor, std::string_view body) {
  Record record;
  record.set_body(body);
  const EventTime time = extractor.extract_time(record);
  return time ? std::to_string(time.value - 1'781'481'600'000) : std::string(time.error);
}

std::string detect_relative_time(std::string_view body,
                                 const ExtractorOptions& options = default_options) {
  Extractor extractor(options);
  return extract_relative_time(extractor, body);
}

// Each line also contains a second time, which must not be chosen.
const std::vector<std::string> common_logs{
    "2026-06-15T00:00:00Z web1 due 2020-01-01T00:00:00Z",
    "2026-06-15 08:00:00,000 INFO [main] due 2020-01-01 00:00:00",
    "2026-06-15 08:00:00.000 CST [77] LOG: due 2020-01-01 00:00:00",
    "2026-06-15 02:00:00 +0200 due 2020-01-01 00:00:00",
    "2026/06/15 08:00:00 [error] 7#7: due 2020/01/01 00:00:00",
    "[INFO ] 2026-06-15 08:00:00 due 2020-01-01 00:00:00",
    "\x1b[32mINFO\x1b[0m [2026-06-15T08:00:00+08:00] due 2020-01-01 00:00:00",
    "web-1 WARN 2026-06-15 08:00 due 2020-01-01 00:00:00",
    "I, [2026-06-15T08:00:00.000000 #12]  INFO -- : due 2020-01-01 00:00:00",
    "[GIN] 2026/06/15 - 08:00:00 | 200 | /2020/01/01/00:00",
    R"(192.0.2.1 - ann [15/Jun/2026:00:00:00 +0000] "GET /?d=2020-01-01T00:00:00")",
    R"(2001:db8::1 - - [14/Jun/2026:17:00:00 -0700] "GET /?d=2020-01-01T00:00:00")",
    "[Mon Jun 15 08:00:00.000000 2026] [core:error] due 2020-01-01 00:00:00",
    "Mon Jun 15 08:00:00 CST 2026 due 2020-01-01 00:00:00",
    "Mon, 15 Jun 2026 00:00:00 GMT due 2020-01-01 00:00:00",
    "Jun 15 08:00:00 web1 haproxy[1]: [01/Jan/2020:00:00:00]",
    "<14>Jun 15 08:00:00 web1 due 2020-01-01 00:00:00",
    "<14>1 2026-06-15T00:00:00Z web1 due 2020-01-01 00:00:00",
    "15-Jun-2026 08:00:00.000 INFO due 2020-01-01 00:00:00",
    "Jun 15, 2026 8:00:00 AM org.Main due 2020-01-01 00:00:00",
    "7:M 15 Jun 2026 08:00:00.000 * due 2020-01-01 00:00:00",
    "I0615 08:00:00.000000 7 main.go:1] due 2020-01-01 00:00:00",
    "Jun 15 08:00:00 pm-web1 due 2020-01-01 00:00:00",
    "Jun 15 08:00:00 EST-DC01 due 2020-01-01 00:00:00",
    "2026-06-15 08:00:00 -10 degrees on 2020-01-01 00:00:00",
    "2026-06-15 03:00:00 +03 [77] due 2020-01-01 00:00:00",
    "2026-06-15 01:00:00 WEST [77] due 2020-01-01 00:00:00",
    "2026-06-15T02:00:00[Europe/Berlin] due 2020-01-01 00:00:00",
    "2026-06-15 09:00:00 Asia/Tokyo due 2020-01-01 00:00:00",
    "Jun 14, 2026 11:00:00 p.m. (UTC-1) due 2020-01-01 00:00:00",
    "2026/6/14 11:00:00 下午 -0100 due 2020-01-01 00:00:00",
    "\x1b[1m\x1b[32m2026-06-15\u00A008:00:00\x1b[0m due 2020-01-01 00:00:00",
    "20260615T000000Z due 2020-01-01 00:00:00",
    "6/15/2026 8:00:00 AM,due,1/1/2020 0:00",
    "15.06.2026 08:00;due;01.01.2020 00:00",
    "2026年6月15日 上午8:00:00 到期 2020-01-01 00:00:00",
    "42,ann,2026-06-15 08:00:00,7,2020-01-01 00:00:00",
    "1781481600.000 12 192.0.2.1 due 2020-01-01 00:00:00",
    "[1781481600000] due on 2020-01-01 00:00:00",
    "1234567890 2026-06-15 08:00:00 due 2020-01-01 00:00:00",
    R"(level=info msg="a b c" ts=2026-06-15T00:00:00Z due=2020-01-01T00:00:00Z)",
    "due=2020-01-01T00:00:00Z ts=1781481600",
    "type=SYSCALL msg=audit(1781481600.000:7): due 2020-01-01 00:00:00",
    R"(<189>date=2026-06-15 time=02:00:00 tz="+0200" due="2020-01-01 00:00:00")",
    R"({"due":"2020-01-01T00:00:00Z","x":{"ts":1},"@timestamp":"2026-06-15T00:00:00Z"})",
    R"({"time":12,"ts":1781481600000,"date":"2020-01-01"})",
    R"({"ts":0.25,"Time":"2026/06/15 08:00:00","created_at":"2020-01-01 00:00:00"})",
    R"({"t":{"$date":"2026-06-15T00:00:00.000+00:00"},"due":"2020-01-01 00:00:00"})",
    R"({"instant":{"epochSecond":1781481600,"nanoOfSecond":999},"due":"2020-01-01 00:00:00"})",
    "{\"m\":\"\xb4\xed\x81\x5c 2020-01-01 00:00:00\",\"ts\":1781481600}",
    R"(app said {"due":"2020-01-01 00:00:00","ts":1781481600})"};

}  // namespace

TEST_CASE("the timestamp of common log formats is detected without options") {
  for (const std::string& line : common_logs)
    CHECK(line + detect_relative_time(line) == line + "0");
  CHECK(detect_relative_time("2026-06-15 08:00:01,045 INFO") == "1045");
  CHECK(detect_relative_time("6/15/2026 8:00:00 PM x") == "43200000");
}

TEST_CASE("a timestamp in the message text is not used") {
  for (const char* line :
       {"Order shipped on 2026-06-01 10:00:00", "ERROR expires=2026-06-01T10:00:00",
        "Expires: Mon, 15 Jun 2026 00:00:00 GMT",
        "\tat Job.run(Job.java:7) since 2026-06-01 10:00:00",
        "Caused by: bad value [2026-06-01 10:00:00]", "08:00:00.123 INFO 2026-06-01 10:00:00",
        "订单发货于2026-06-01 10:00:00", "2026-06-01 is a date", "13812345678 called",
        "v2020-06-15 08:00:00", "java.time.DateTimeException: 2026-06-01 10:00:00", ""}) {
    CHECK(line + detect_relative_time(line) == line + std::string(no_prefix_timestamp_error));
  }
  CHECK(detect_relative_time(R"({"created_at":"2026-06-01 10:00:00","x":{"ts":1781481600}})")
            .starts_with("no time under"));
  CHECK(detect_relative_time(R"({"date":"2026-06-01","time":"10:00:00"})")
            .ends_with("give --format"));
  CHECK(detect_relative_time("2026-02-30 08:00:00 then 2026-06-01 10:00:00") ==
        "no such date or time");
}

TEST_CASE("an ambiguous date order or zone is an error") {
  for (const char* line : {"06/07/2026 08:00:00 x", "06.07.2026 08:00", "26/06/15 08:00:00 INFO",
                           "06-07 08:00:00.123 x"}) {
    CHECK(detect_relative_time(line) == TimestampParser::ambiguous_order_error);
  }
  CHECK(detect_relative_time("2026-06-15 08:00:00 CST x", {.zone = "UTC"}) ==
        TimestampFields::unknown_zone_error);
}

TEST_CASE("the result for a line does not depend on the previous line") {
  Extractor reused_extractor(default_options);
  check_property([&] {
    const std::string valid_line = pick_choice(common_logs);
    const std::string line =
        mutate_text(valid_line, {" ", ":", "1", "PM", "+08", "UTC", ",", "\"", "2026"});
    extract_relative_time(reused_extractor, valid_line);
    expect_equal(extract_relative_time(reused_extractor, line), detect_relative_time(line));
  });
}

}  // namespace runnel::ts_extract
