#include "common/template/template.hpp"

#include "common/base/environment.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

TemplateOptions make_options(const std::string& zone, const std::string& step) {
  return {zone, Rounding(parse_duration(step))};
}

std::string expand_at_time(std::string_view text, int64_t millis, const std::string& zone = "UTC",
                           const std::string& step = "1s") {
  return std::string(Template(text, make_options(zone, step)).expand_record(Record(), millis).text);
}

}  // namespace

TEST_CASE("the time escapes match Flume's") {
  constexpr int64_t time = 1741503903987;
  CHECK(expand_at_time("%Y %y %m %n %d %e %j %H %k %I %l %M %S %p %z", time) ==
        "2025 25 03 3 09 9 068 07 7 07 7 05 03 AM +0000");
  CHECK(expand_at_time("%a %A %b %B %D %s %t %%", time) ==
        "Sun Sunday Mar March 03/09/25 1741503903 1741503903987 %");
  CHECK(expand_at_time("%c|%F|%T", time) == "Sun Mar 9 07:05:03 2025|2025-03-09|07:05:03");
  CHECK(expand_at_time("%F/%H%M %z %I %l %p", 1741536303000, "Asia/Shanghai") ==
        "2025-03-10/0005 +0800 12 12 AM");
  CHECK(expand_at_time("%F %T %z", -1, "-03:30") == "1969-12-31 20:29:59 -0330");
  CHECK(expand_at_time("%[localhost]", 0) == get_host_name());
}

TEST_CASE("rounding applies to local time") {
  CHECK(expand_at_time("%H%M%S %s %t", 1741507199999, "UTC", "7m") ==
        "075600 1741506960 1741507199999");
  CHECK(expand_at_time("%d/%H%M %s", 1741503903987, "Asia/Kolkata", "5h") == "09/1000 1741494600");
  CHECK(expand_at_time("%d %H%M %z %s", 1741505400000, "America/New_York", "2h") ==
        "09 0300 -0400 1741503600");
  // 01:35 occurs twice on this day.
  CHECK(expand_at_time("%H%M %z", 1762061700000, "America/New_York", "10m") == "0130 -0400");
  CHECK(expand_at_time("%H%M %z", 1762065300000, "America/New_York", "10m") == "0130 -0500");
  CHECK(throws_error_containing("from 1s to 24h", [] { Rounding(parse_duration("2d")); }));
}

TEST_CASE("the time cache does not affect expansions, and no bucket starts after its event") {
  check_property([] {
    const std::string zone =
        pick_choice({"UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"});
    const std::string step = pick_choice({"1s", "7s", "90s", "7m", "10m", "90m", "5h", "1d"});
    const std::string text = pick_choice({"%F", "%F %H", "%F %H%M", "%F %T %z", "%s"});
    Template reused(text, make_options(zone, step));
    // Each is an instant at which one of the zones changes its offset.
    int64_t time =
        std::stoll(pick_choice({"1741503600", "1762063200", "1743865200", "1759591800"})) * 1000;
    for (int i = 0; i < 8; ++i) {
      const int64_t max_jump = std::stoll(pick_choice({"9000", "900000", "9000000", "200000000"}));
      time += generate_number(-max_jump, max_jump);
      expect_equal(reused.expand_record(Record(), time).text,
                   expand_at_time(text, time, zone, step));
      expect_true(std::stoll(expand_at_time("%s", time, zone, step)) * 1000 <= time,
                  "the bucket starts after the event time");
    }
  });
}

TEST_CASE("a template expands headers, defaults and the body, and reports missing values") {
  Record record;
  record.add_header("app", "../a$1/%Y");
  record.add_header("empty", "");
  record.set_body("text");
  Template with_defaults("%{app}|%{empty}|%{empty:-d}|%{nope:-}|%{@body}|%{@error:-ok}");
  CHECK(with_defaults.expand_record(record).text == "../a$1/%Y||d||text|ok");
  CHECK(with_defaults.expand_record(record).error.empty());
  Template missing("a%{nope}b");
  CHECK(missing.expand_record(record).text == "ab");
  CHECK(missing.expand_record(record).error == "no header 'nope'");

  Template timed("%Y", {"UTC"});
  CHECK(timed.expand_record(record).error == "no header 'timestamp'");
  for (const char* invalid : {"", "1.7e12", " 1", "9223372036854775807"}) {
    record.set_header(header::timestamp, invalid);
    CHECK(timed.expand_record(record).error == "the header 'timestamp' is not epoch milliseconds");
  }
}

TEST_CASE("@json encodes a value as a JSON string or base64") {
  Record record;
  record.add_header("user", "a\",\"admin\":\"\n");
  record.set_body("\xFF");
  Template quoting("%{@json:user} %{@json:nope:-none} %{@json:@body}");
  CHECK(quoting.expand_record(record).text == R"("a\",\"admin\":\"\n" "none" {"base64":"/w=="})");
  CHECK(Template("%{@json:nope}").expand_record(record).error == "no header 'nope'");
}

TEST_CASE("an invalid template or zone is a usage error") {
  for (const char* invalid : {"%q", "100%", "%-d", "%[pid]", "%{}", "%{@nope}"}) {
    CHECK(throws_error_containing("unknown escape", [&] { Template{invalid}; }));
  }
  CHECK(throws_error_containing("no closing", [] { Template{"%{a"}; }));
  CHECK(throws_error_containing("unknown time zone 'Asia/Beijing'",
                                [] { Template("%F", {"Asia/Beijing"}); }));
}

}  // namespace runnel::test
