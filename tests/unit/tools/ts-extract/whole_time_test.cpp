// A time is right or marked, whatever stands around it.
#include <fmt/format.h>

#include "common/time/timestamp_tokens.hpp"
#include "tests/support/property.hpp"
#include "tools/ts-extract/extractor.hpp"

namespace runnel::ts_extract {
namespace {

using namespace runnel::test;

constexpr int64_t now_seconds = 1'799'020'800;  // 2027-01-04

std::string format_utc(const std::string& format, int64_t seconds) {
  return absl::FormatTime(format, absl::FromUnixSeconds(seconds), absl::UTCTimeZone());
}

// Returns the time in `body` in UTC, or "miss".
std::string extract_utc(std::string_view body, ExtractorOptions options = {}) {
  if (options.zone.empty()) options.zone = "UTC";
  options.now = std::to_string(now_seconds);
  Record record;
  record.set_body(body);
  Extractor extractor(options);
  const EventTime time = extractor.extract_time(record);
  return time ? format_utc("%Y-%m-%d %H:%M:%S", time.value / 1000) : "miss";
}

void check_lines(std::initializer_list<std::pair<std::string, std::string>> rows,
                 const ExtractorOptions& options = {}) {
  for (const auto& [line, expected] : rows)
    CHECK(fmt::format("{} => {}", line, extract_utc(line, options)) ==
          fmt::format("{} => {}", line, expected));
}

struct GeneratedLine {
  std::string text;
  std::string format;  // matches the time without its zone or trailing year
  int64_t seconds = 0;
};

// Returns one of the ways to write `offset_minutes`, with the separator before it.
std::string generate_zone_text(int64_t offset_minutes) {
  const char sign = offset_minutes < 0 ? '-' : '+';
  const int64_t hours = std::abs(offset_minutes) / 60;
  const int64_t minutes = std::abs(offset_minutes) % 60;
  const std::string basic = fmt::format("{}{:02}{:02}", sign, hours, minutes);
  const std::string extended = fmt::format("{}{:02}:{:02}", sign, hours, minutes);
  std::vector<std::string> choices{basic,
                                   extended,
                                   " " + basic,
                                   "  " + basic,
                                   " " + extended,
                                   "\t" + extended,
                                   " GMT" + basic,
                                   " UTC" + extended,
                                   " UTC " + extended,
                                   " (UTC" + extended + ")",
                                   " [" + extended + "]",
                                   " " + basic + " CST"};
  if (minutes == 0) {
    choices.insert(choices.end(), {basic.substr(0, 3), fmt::format(" GMT{}{}", sign, hours)});
    if (offset_minutes > -600) choices.push_back(" " + basic.substr(0, 3));
  }
  if (offset_minutes == 0)
    choices.insert(choices.end(), {"Z", "z", " Z", " UTC", " utc", " (GMT)"});
  if (offset_minutes == 540)
    choices.insert(choices.end(), {" JST", " Asia/Tokyo", "[Asia/Tokyo]", " Japan Standard Time"});
  if (offset_minutes == -420) choices.insert(choices.end(), {" PDT", " Pacific Daylight Time"});
  if (offset_minutes == 330) choices.emplace_back(" IST");
  return pick_choice(choices);
}

// The default zone of the line is +03:00.
GeneratedLine generate_line() {
  const std::string format =
      pick_choice({"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S",
                   "%Y.%m.%d %H:%M:%S", "%Y%m%dT%H%M%S", "%d/%b/%Y:%H:%M:%S", "%d-%b-%Y %H:%M:%S",
                   "%a, %d %b %Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%m/%d/%Y %I:%M:%S %p",
                   "%d.%m.%Y %H:%M:%S", "%Y年%m月%d日 %H:%M:%S", "%Y %b %e %H:%M:%S",
                   "%y/%m/%d %H:%M:%S", "%b %e %H:%M:%S", "%a %b %e %H:%M:%S", "%d %B %H:%M:%S"});
  const bool has_year = format.find_first_of("Yy") != std::string::npos;
  const bool has_trailing_year = !has_year && generate_number(0, 1) == 1;
  const int64_t max_age_days = has_year || has_trailing_year ? 9000 : 350;
  const int64_t seconds = now_seconds - generate_number(-6, max_age_days) * seconds_per_day -
                          generate_number(0, seconds_per_day - 1);
  const bool has_zone = generate_number(0, 2) > 0;
  const int64_t offset_minutes =
      has_zone
          ? std::stoi(pick_choice({"0", "540", "-420", "330", "-210", "60", "660", "-600", "765"}))
          : 180;
  const int64_t local = seconds + offset_minutes * 60;
  std::string time = format_utc(format, local);
  if (format.ends_with('S')) time += pick_choice({"", ".5", ",045", ".123456789"});
  const std::string zone = has_zone ? generate_zone_text(offset_minutes) : "";
  const std::string year = has_trailing_year ? format_utc(pick_choice({" %Y", "  %Y"}), local) : "";
  time += zone.starts_with(' ') && generate_number(0, 1) == 1 ? year + zone : zone + year;
  if (generate_number(0, 4) == 0)
    time = "\x1b[2K\x1b[32m" + time.insert(time.find_first_of(":T"), "\x1b[0m");
  const std::string decoy =
      format_utc(pick_choice({"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%b %e %H:%M:%S", "%s"}),
                 generate_number(1'000'000'000, now_seconds));
  const std::string head =
      fmt::format(fmt::runtime(pick_choice({"{}", "[{}]", "INFO {}", "<14>{}", "web-1 [WARN] {}",
                                            "192.0.2.1 - ann [{}]", "level=info time=\"{}\""})),
                  time);
  const std::string tail =
      fmt::format(fmt::runtime(pick_choice({"", " LOG:  x", " backup done", " web1 app[7]: due {}",
                                            " [77] expires={}", " ERROR parse(\"{}\") failed",
                                            "\tpaid on {}"})),
                  decoy);
  return {head + tail, format, seconds};
}

}  // namespace

TEST_CASE("a generated time is right or marked, with or without its format") {
  int64_t line_count = 0;
  int64_t detected_count = 0;
  check_property([&] {
    const GeneratedLine line = generate_line();
    const std::string expected = format_utc("%Y-%m-%d %H:%M:%S", line.seconds);
    const std::string detected = extract_utc(line.text, {.zone = "+03:00"});
    const std::string matched =
        extract_utc(line.text, {.formats = {line.format}, .zone = "+03:00"});
    for (const std::string& actual : {detected, matched})
      expect_true(actual == expected || actual == "miss",
                  fmt::format("{} => {}, not {}", line.text, actual, expected));
    ++line_count;
    detected_count += detected == expected && matched == expected ? 1 : 0;
  });
  // Marking every line would satisfy the property. Only ambiguous dates and zones may miss.
  CHECK(detected_count > line_count * 3 / 4);
}

TEST_CASE("a guessed year yields to one that the line states") {
  check_lines(
      {{"Jun 15 08:00:00 host sshd[1]: x", "2026-06-15 08:00:00"},
       {"- 1131500000 2005.11.09 n1 Nov 9 01:33:20 n1/n1 crond[2]: x", "2005-11-09 01:33:20"},
       {"- 1131528800 2005.11.09 n1 Nov 9 01:33:20 n1/n1 crond[2]: x", "2005-11-09 09:33:20"},
       {"1131500000123 Nov 9 01:33:20 x", "2005-11-09 01:33:20"},
       {"- 2005.11.09 n1 Nov 9 01:33:20 x", "miss"},
       {"20051109 n1 Nov 9 01:33:20 x", "miss"},
       {"2005 n1 Nov 9 01:33:20 x", "miss"},
       {"- 1131511111 n1 Nov 9 01:33:20 x", "miss"},
       {"[2005] Nov 9 01:33:20 x", "2026-11-09 01:33:20"},
       {"Nov  9 01:33:20 n1 app[2]: 2005-11-09T01:33:20+01:00 x", "2005-11-09 00:33:20"},
       {"Nov  9 01:33:20 n1 date=2005-11-09 time=01:33:20 x=1", "2005-11-09 01:33:20"},
       {R"(Nov  9 01:33:20 n1 app: {"ts":1131500000})", "2005-11-09 01:33:20"}});
}

TEST_CASE("a year or offset beside a --format is applied") {
  check_lines({{"2026-06-15 08:00:00,045 +0800 x", "2026-06-15 00:00:00"},
               {"2026-06-15 08:00:00 PM x", "2026-06-15 20:00:00"},
               {"+0800 2026-06-15 08:00:00 x", "2026-06-15 00:00:00"},
               {"2026-06-15 08:00:00 CST x", "miss"}},
              {.formats = {"yyyy-MM-dd HH:mm:ss"}});
  check_lines({{"2005-06-15 08:00:00 x", "2005-06-15 08:00:00"},
               {"06-15 08:00:00 2005 x", "2005-06-15 08:00:00"},
               {"06-15 08:00:00.123 2005 2005 I x", "2026-06-15 08:00:00"},
               {"2005.06.15 n1 06-15 08:00:00 x", "miss"}},
              {.formats = {"MM-dd HH:mm:ss"}});
  check_lines({{"app-2026-06-15-08-00-12.log", "2026-06-15 08:00:00"}},
              {.formats = {"yyyy-MM-dd-HH-mm"}});
  check_lines({{"2026-06-15T23:00:00-07:00", "2026-06-15 00:00:00"}}, {.formats = {"yyyy-MM-dd"}});
}

TEST_CASE("an offset or epoch beside a detected time is applied") {
  check_lines(
      {{"2026-06-15 08:00:00 +09 LOG:  x", "2026-06-14 23:00:00"},
       {"2026-06-15 08:00:00  +0800 x", "2026-06-15 00:00:00"},
       {"Mon Jun 15 08:00:00 +08 2026 backup done", "2026-06-15 00:00:00"},
       {"2026-07-08 01:02:03.004Z+01:00 b", "miss"},
       {"+0800 2026-06-15 08:00:00 INFO x", "2026-06-15 00:00:00"},
       {"1781481600 2026-06-15 08:00:00 x", "2026-06-15 00:00:00"},
       {R"(date=2026-06-24 time=13:16:08 devname="fw 1" eventtime=1782263768)",
        "2026-06-24 01:16:08"},
       {R"(<189>eventtime=1782263768000000000 date=2026-06-24 time=13:16:08)",
        "2026-06-24 01:16:08"},
       {R"(device="fw" date=2026-06-15 time=08:00:00 timezone="CEST")", "2026-06-15 06:00:00"},
       {R"(time="2026-06-15 08:00:00" tz=Mars)", "miss"},
       {R"(time="2026-06-15 08:00:00" msg="retry ts=1500000000")", "2026-06-15 08:00:00"},
       {R"(time="2026-06-15 08:00:00" job scheduled for ts=1500000000)", "2026-06-15 08:00:00"}});
}

TEST_CASE("a zone in brackets or in the next field is applied, with or without a format") {
  const std::string tokyo_time = "2026-06-14 23:00:00";
  for (const ExtractorOptions& options :
       {ExtractorOptions(), ExtractorOptions{.formats = {"%F %T"}}}) {
    check_lines({{"[2026-06-15 08:00:00] +0900 INFO x", tokyo_time},
                 {"[2026-06-15 08:00:00] [+09:00] x", tokyo_time},
                 {"(2026-06-15 08:00:00) UTC+9 x", tokyo_time},
                 {"2026-06-15 08:00:00 (GMT +09:00) x", tokyo_time},
                 {"2026-06-15 08:00:00 [JST +0900] x", tokyo_time},
                 {"2026-06-15 08:00:00 (+0900 JST) x", tokyo_time},
                 {"2026-06-15 08:00:00 +09:10.0.2.1(5432):ann@db", tokyo_time},
                 {"2026-06-15 08:00:00 +11:192.0.2.1(5432):ann@db", "2026-06-14 21:00:00"},
                 {"2026-06-15 08:00:00 +11:15.0.2.1(5432):ann@db", "2026-06-14 21:00:00"},
                 {"2026-06-15 08:00:00 +11:2001:db8::1(5432):ann@db", "miss"},
                 {"[2026-06-15 08:00:00] +1000 x", "miss"},
                 {"2026-06-15 08:00:00,CST,x", "miss"},
                 {"2026-06-15 08:00:00 (GMT +25:00) x", "miss"}},
                options);
  }
}

TEST_CASE(
    "a zone name in the next field is a miss unless it is UTC or a name of the default zone") {
  for (const char* line : {"[2026-06-15 08:00:00] JST x", "2026-06-15 08:00:00,JST,x",
                           R"("2026-06-15 08:00:00","JST","x")"}) {
    check_lines({{line, "miss"}});
    check_lines({{line, "2026-06-14 23:00:00"}}, {.zone = "Asia/Tokyo"});
  }
  check_lines({{"2026-06-15 08:00:00,UTC,x", "2026-06-15 08:00:00"}}, {.zone = "Asia/Tokyo"});
  for (const char* line :
       {"[2026-06-15 08:00:00] PKT received", "[2026-06-15 08:00:00] [EDT] repaint",
        "[2026-06-15 08:00:00] Europe/Berlin selected", "[2026-06-15 08:00:00] +05:30 elapsed",
        "2026-06-15 08:00:00,MSK,SPB,5"})
    check_lines({{line, "miss"}});
}

TEST_CASE("a next field that is not a zone leaves the time unchanged") {
  for (const char* line :
       {"[2026-06-15 08:00:00] GET /", "[2026-06-15 08:00:00] +10 points",
        "[2026-06-15 08:00:00] -1 returned", "[2026-06-15 08:00:00] +00:30:05 step 2",
        "[2026-06-15 08:00:00] [WEST] x", "[2026-06-15 08:00:00] EST-DC01 x",
        "[2026-06-15 08:00:00] EST=5", "[2026-06-15 08:00:00] PM started",
        "[2026-06-15 08:00:00 +0000] JST x", "2026-06-15 08:00:00,CAT,-1000",
        "2026-06-15 08:00:00,-1000", "2026-06-15 08:00:00Z,Asia/Tokyo",
        "2026-06-15 08:00:00 [+00:05] x"})
    check_lines({{line, "2026-06-15 08:00:00"}});
}

TEST_CASE("the mixed-case abbreviation ChST is a zone") {
  for (const char* line : {"2026-06-15 08:00:00 ChST x", "2026-06-15 08:00:00 (ChST) x"}) {
    check_lines({{line, "2026-06-14 22:00:00"}}, {.zone = "Pacific/Guam"});
    check_lines({{line, "miss"}});
  }
}

TEST_CASE("a JSON zone key applies only to an adjacent time") {
  const std::string adjacent = R"({"time":"2026-06-15 08:00:00","tz":"Asia/Tokyo"})";
  check_lines({{adjacent, "2026-06-14 23:00:00"},
               {R"({"time":"2026-06-15 08:00:00","user":"ann","tz":"Asia/Tokyo"})",
                "2026-06-15 08:00:00"}});
  for (const ExtractorOptions& options :
       {ExtractorOptions{.json_paths = {"time"}},
        ExtractorOptions{.json_paths = {"time"}, .formats = {"%F %T"}}}) {
    check_lines({{adjacent, "2026-06-14 23:00:00"},
                 {R"({"timeZone":"+09:00","time":"2026-06-15 08:00:00"})", "2026-06-14 23:00:00"},
                 {R"({"time":"2026-06-15 08:00:00","tz":"nowhere"})", "miss"},
                 {R"({"time":"2026-06-15 08:00:00","a":1,"tz":"JST"})", "2026-06-15 08:00:00"}},
                options);
  }
}

TEST_CASE("concatenated JSON objects are a miss") {
  check_lines({{R"({"ts":1781510400}{"ts":1500000000})", "miss"},
               {R"({"ts":1781510400,"a":{}}, {"time":1500000000})", "miss"},
               {R"({"ts":1781510400,"a":[{},{}],"b":"}{"} )", "2026-06-15 08:00:00"}});
}

TEST_CASE("a time that is quoted, an argument or part of a name is not the event's") {
  for (const char* line :
       {R"(ERROR parse("2025-01-02T03:04:05") failed)", "ERROR parse(1, 2025-01-02T03:04:05)",
        "ERROR '2025-01-02T03:04:05' is invalid", "WARN cache[2025-01-02T03:04:05] is empty",
        "INFO /backup/2025-01-02T03:04:05", "INFO snap-2025-01-02T03:04:05 removed",
        "GET /a?time=2025-01-02T03:04:05", "INFO start-time=2025-01-02T03:04:05",
        R"(level=info msg="retry at time=2025-01-02T03:04:05")"})
    check_lines({{line, "miss"}});
  for (const char* line : {R"("2025-01-02T03:04:05","ann")", R"(7,"2025-01-02T03:04:05")",
                           "ERRO[2025-01-02T03:04:05] x", "INFO (2025-01-02T03:04:05) x",
                           "t=2025-01-02T03:04:05 lvl=info"})
    check_lines({{line, "2025-01-02 03:04:05"}});
}

TEST_CASE("the most trusted of the default JSON keys is used, and a repeated key's last value") {
  const std::string expected = "2026-06-15 08:00:00";
  check_lines({{R"({"time":451234567,"eventTime":"2026-06-15T08:00:00Z"})", expected},
               {R"({"timestamp":451234567,"eventTime":"2026-06-15T08:00:00Z"})", expected},
               {R"({"time":1451234567,"eventTime":"2026-06-15T08:00:00Z"})", "miss"},
               {R"({"time":451234567})", "miss"},
               {R"({"time":1781510400,"date":"2020-01-01T00:00:00Z"})", expected},
               {R"({"timestamp":"2026-06-15 16:00:00","ts":1781510400})", expected},
               {R"({"timestamp":"Jan 1 00:00:00","datetime":"2026-06-15 08:00:00"})", expected},
               {R"({"timestamp":"2026-06-15 08:00:00","date":"2020-01-01T00:00:00Z"})", expected},
               {R"({"time":"2026-06-15 16:00:00","tz":"+08:00"})", expected},
               {R"({"ts":1500000000,"a":1,"ts":1781510400})", expected},
               {R"({"ts":1500000000,"t\u0073":1781510400})", expected},
               {R"({"ts":1500000000,"ts":null})", "miss"}});
}

TEST_CASE("a number before 2001 under a default JSON key is not an epoch time") {
  const std::string expected = "2026-06-15 08:00:00";
  check_lines({{R"({"time":451234567.5,"eventTime":"2026-06-15T08:00:00Z"})", expected},
               {R"({"ts":451234567890,"eventTime":"2026-06-15T08:00:00Z"})", expected},
               {R"({"timestamp":639171072000000000})", "miss"},  // .NET ticks
               {R"({"timestamp":803203200.5})", "miss"},         // seconds since 2001, from Swift
               {R"({"timestamp":"1995-06-15T08:00:00Z"})", "1995-06-15 08:00:00"}});
  check_lines({{R"({"ts":803203200.5})", "1995-06-15 08:00:00"}}, {.json_paths = {"ts"}});
  check_lines({{R"({"ts":803203200.5})", "1995-06-15 08:00:00"}}, {.unit = EpochUnit::seconds});
}

TEST_CASE("a weekday that contradicts the guessed year is a miss") {
  for (const ExtractorOptions& options :
       {ExtractorOptions(), ExtractorOptions{.formats = {"EEE MMM d HH:mm:ss"}}}) {
    check_lines({{"Mon Jun 15 08:00:00 backup", "2026-06-15 08:00:00"},
                 {"Mon Jun 15 01:00:00 +0900 backup", "2026-06-14 16:00:00"},
                 {"Sun Jun 15 08:00:00 backup", "miss"},
                 {"Sun Jun 15 08:00:00 2025:Info: x", "miss"},
                 {"Sun Jun 15 08:00:00 2025[1,0]<stdout>:x", "2025-06-15 08:00:00"}},
                options);
  }
}

TEST_CASE("each form of AM and PM is applied, with or without a format") {
  for (size_t index = 0; index < am_pm_words.size(); ++index) {
    const std::string line = fmt::format("Jun 15, 2026 8:00:00 {} org.A run", am_pm_words[index]);
    const std::string expected = index % 2 == 0 ? "2026-06-15 08:00:00" : "2026-06-15 20:00:00";
    check_lines({{line, expected}});
    check_lines({{line, expected}}, {.formats = {"MMM d, yyyy h:mm:ss a"}});
  }
}

TEST_CASE("a generic zone name, which has two offsets, is a miss") {
  check_lines({{"2026-06-15 08:00:00 Pacific Time x", "miss"},
               {"2026-06-15 08:00:00 Response Time 5", "2026-06-15 08:00:00"}});
}

TEST_CASE("escape sequences before and inside a time are ignored") {
  for (const char* line :
       {"\x1b[2K2026-06-15 08:00:00 m", "\x1b]0;title\a\x1b(B2026-06-15 08:00:00",
        "\x1b[36m2026-06-15\x1b[0m \x1b[1;32m10:00:00\x1b[0m +0200"}) {
    check_lines({{line, "2026-06-15 08:00:00"}});
    check_lines({{line, "2026-06-15 08:00:00"}}, {.formats = {"%F %T"}});
  }
}

TEST_CASE("several formats, which may include auto, and several paths are tried in order") {
  const std::string expected = "2026-06-15 08:00:00";
  check_lines({{"260615 080000 x", expected},
               {"1781510400 x", expected},
               {"2026-06-15T08:00:00Z x", expected},
               {R"({"ts":1781510400})", expected},
               {"x", "miss"}},
              {.formats = {"yyMMdd HHmmss", "auto"}});
  check_lines({{R"({"a":1781510400,"b":1500000000})", expected},
               {R"({"b":"260615 080000"})", expected},
               {R"({"a":null,"b":"2026-06-15T08:00:00Z"})", expected},
               {R"({"ts":1781510400})", "miss"}},
              {.json_paths = {"a", "b"}, .formats = {"auto", "yyMMdd HHmmss"}});
}

TEST_CASE("--locale adds the month names of a language") {
  const std::string expected = "2026-03-15 18:54:42";
  check_lines({{"15-Mär-2026 18:54:42.585 INFO up", "miss"}});
  for (const char* date : {"15-Mär-2026", "15-MÄRZ-2026", "15-Mrz.-2026", "15. März 2026",
                           "15-M\xe4r-2026", "Mär 15", "15-Mar-2026"})
    check_lines({{fmt::format("{} 18:54:42.585 INFO up", date), expected}},
                {.locale = "de_DE.UTF-8"});
  check_lines({{"15 mars 2026 18:54:42", expected},
               {"15-juil.-2026 18:54:42", "2026-07-15 18:54:42"},
               {"15-jui-2026 18:54:42", "miss"}},
              {.locale = "fr"});
  check_lines({{"15 Марта 2026 18:54:42", expected}}, {.locale = "ru"});
  check_lines(
      {{"15 Mar 2026 18:54:42", expected}, {"15 marras 2026 18:54:42", "2026-11-15 18:54:42"}},
      {.locale = "fi"});
  check_lines({{"domingo, 15 de marzo de 2026 18:54:42", expected}},
              {.formats = {"EEEE, d 'de' MMMM 'de' yyyy HH:mm:ss"}, .locale = "es"});
  CHECK(throws_error_containing("use one of", [] { MonthTranslator("tlh"); }));
  MonthTranslator translator("de");
  check_property([&] {
    const std::string text = generate_bytes();
    expect_true(translator.translate_text(text).size() <= text.size(), text);
  });
}

}  // namespace runnel::ts_extract
