#include "tools/pp-listen/syslog/syslog_message.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"

namespace runnel::pp_listen {
namespace {

using namespace test;

constexpr int64_t reference_millis = 1'781'510'400'000;  // 2026-06-15 08:00:00

// The timestamp is formatted as milliseconds after `reference_millis`.
std::string format_fields(const SyslogMessage& message) {
  std::string text = message.time ? fmt::format("@{} ", *message.time - reference_millis) : "";
  const VendorFields vendor = message.vendor.value_or(VendorFields());
  for (const auto& [name, value] : {std::pair("unusable", vendor.unusable_time),
                                    {"clock", vendor.clock_status},
                                    {"counter", vendor.counter},
                                    {"seq", vendor.sequence},
                                    {"node", vendor.node},
                                    {"level", vendor.level},
                                    {"host", message.host},
                                    {"program", message.program},
                                    {"pid", message.pid},
                                    {"msgid", message.msgid},
                                    {"sd", message.structured_data}}) {
    if (!value.empty()) text += fmt::format("{}={} ", name, value);
  }
  return fmt::format("{}{} {}", text, message.error.empty() ? '|' : '!', message.text);
}

std::string parse_and_format(std::string_view line, const std::string& zone = "UTC",
                             int64_t now = reference_millis) {
  TimestampParser timestamp_parser(zone);
  timestamp_parser.set_current_time(now);
  return format_fields(parse_syslog(line, timestamp_parser));
}

}  // namespace

TEST_CASE("RFC 5424 headers are parsed") {
  CHECK(parse_and_format("<165>1 2026-06-15T16:00:00.98765+08:00 db2 pg 41 ID9 - up") ==
        "@987 host=db2 program=pg pid=41 msgid=ID9 | up");
  CHECK(parse_and_format("<14>1 2026-06-15T08:00:00.5Z - - - - -") == "@500 | ");
  CHECK(parse_and_format("<14>1 - h a - - - \xEF\xBB\xBF one\ntwo") ==
        "host=h program=a |  one\ntwo");
  CHECK(parse_and_format(R"(<14>1 - h a - - [a@1 k="x\"] y" j="]"][b] [text])") ==
        R"(host=h program=a sd=[a@1 k="x\"] y" j="]"][b] | [text])");
  CHECK(parse_and_format("<40>1 2026-06-15T08:00:00+00:00 host app web.3 - State changed") ==
        "@0 host=host program=app pid=web.3 | State changed");
  CHECK(parse_and_format("<14>1 2026-06-15T16:00:00 h - - - - x", "Asia/Shanghai") ==
        "@0 host=h | x");
  CHECK(parse_and_format("<14>1 1970-01-01T00:00:07Z h - - - - x") ==
        "unusable=1970-01-01T00:00:07Z host=h | x");
}

TEST_CASE("RFC 3164 headers are parsed") {
  CHECK(parse_and_format("<134>Jun 15 08:00:00 web1 app[7]: hi") ==
        "@0 host=web1 program=app pid=7 | hi");
  CHECK(parse_and_format("<134>Jun 15 16:00:00 web1 postfix/smtp:  hi", "Asia/Shanghai") ==
        "@0 host=web1 program=postfix/smtp |  hi");
  for (const char* day : {" 5", "5", "05"}) {
    CHECK(parse_and_format(fmt::format("<13>Jun {} 08:00:00 web1 x", day)) ==
          "@-864000000 host=web1 | x");
  }
  CHECK(parse_and_format("<13>Jun 15 08:00:00 sshd[12]: x") == "@0 program=sshd pid=12 | x");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 CRON: x") == "@0 program=CRON | x");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 WEB x y") == "@0 host=WEB | x y");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 2001:db8::1 su: x") ==
        "@0 host=2001:db8::1 program=su | x");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 rebooting") == "@0 | rebooting");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 {\"a\": 1}") == "@0 | {\"a\": 1}");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 fw CEF:0|Acme|x") == "@0 host=fw | CEF:0|Acme|x");
  CHECK(parse_and_format("<13>2026-06-15T10:00:00.123+02:00 h app: x") ==
        "@123 host=h program=app | x");
}

TEST_CASE("text that resembles a zone, a host or a field stays text") {
  const std::string header = "<14>Jun 15 08:00:00 ";
  CHECK(parse_and_format(header + "MET sshd[1]: x") == "@0 host=MET program=sshd pid=1 | x");
  for (const std::string text :
       {"[WEST] hello", "/usr/sbin/cron started job", "ann@example.com logged in"})
    CHECK(parse_and_format(header + text) == "@0 | " + text);
  CHECK(parse_and_format("<14>2026-06-15T08:00:00Z [Europe/Berlin] x") == "@0 | [Europe/Berlin] x");
  CHECK(parse_and_format("<14>2026-06-15T08:00:00Z ASA: %ASA-6-1: x").find("=ASA ") !=
        std::string::npos);
  CHECK(parse_and_format("<14>Saved /var/x: 2025-01-01 08:00:00 x") ==
        "| Saved /var/x: 2025-01-01 08:00:00 x");
  CHECK(parse_and_format("<14>1 - h a 12 ID47 [zone1] x") ==
        "host=h program=a pid=12 msgid=ID47 | [zone1] x");
  CHECK(parse_and_format(R"(<14>1 - h a - - [x-2][meta a="1"] x)") ==
        R"(host=h program=a sd=[x-2][meta a="1"] | x)");
  CHECK(parse_and_format("<14>1 - h a - CEF:0|Acme Inc|x") ==
        "host=h program=a | CEF:0|Acme Inc|x");
}

TEST_CASE("a syslog timestamp without a year is at most a week ahead") {
  CHECK(parse_and_format("<13>Jun 15 08:00:00 sw1 up", "UTC", 1'799'400'000'000) ==
        "@0 host=sw1 | up");
  constexpr int64_t new_year = 1'798'761'600'000;
  CHECK(parse_and_format("<13>Dec 31 23:59:58 sw1 up", "UTC", new_year + 3000) ==
        fmt::format("@{} host=sw1 | up", new_year - 2000 - reference_millis));
  CHECK(parse_and_format("<13>Jan  1 00:00:01 sw1 up", "UTC", new_year - 3000) ==
        fmt::format("@{} host=sw1 | up", new_year + 1000 - reference_millis));
}

TEST_CASE("switch and firewall headers are parsed") {
  CHECK(parse_and_format("<189>71: *Jun 15 08:00:00.123: %SYS-5-CONFIG_I: x") ==
        "@123 clock=* seq=71 | %SYS-5-CONFIG_I: x");
  CHECK(parse_and_format("<189>71: r1: 000045: .Jun 15 2026 08:00:00 UTC: %SYS-5-X: x",
                         "Asia/Shanghai") ==
        "@0 clock=. counter=71 seq=000045 host=r1 | %SYS-5-X: x");
  CHECK(parse_and_format("<189>71: %SYS-5-X: x") == "seq=71 | %SYS-5-X: x");
  CHECK(parse_and_format("<189>71: Jun 15 16:00:00 CST: %SYS-5-X: x", "Asia/Shanghai") ==
        "@0 seq=71 | %SYS-5-X: x");
  CHECK(parse_and_format("<189>71: Jun 15 16:00:00 CST: %SYS-5-X: x") ==
        "unusable=Jun 15 16:00:00 CST seq=71 | %SYS-5-X: x");
  CHECK(parse_and_format("<189>: 2026 Jun 15 08:00:00 UTC: %ETHPORT-5-IF_UP: x") ==
        "@0 | %ETHPORT-5-IF_UP: x");
  CHECK(parse_and_format("<166>Jun 15 2026 08:00:00 asa1 : %ASA-6-302013: x") ==
        "@0 host=asa1 | %ASA-6-302013: x");
  CHECK(parse_and_format("<166>Jun 15 2026 08:00:00: %ASA-6-302013: x") == "@0 | %ASA-6-302013: x");
  CHECK(parse_and_format("<166>:Jun 15 08:00:00 UTC: %ASA-6-302013: x") == "@0 | %ASA-6-302013: x");
  CHECK(parse_and_format("<190>Jun 15 08:00:00 2025 H3C %%10SHELL/6/CMD: x") ==
        "@-31536000000 host=H3C | %%10SHELL/6/CMD: x");
  CHECK(parse_and_format("<190>Jun 15 2026 16:00:00+08:00 sw %%01IFNET/4/LINK(l)[2]:x") ==
        "@0 host=sw | %%01IFNET/4/LINK(l)[2]:x");
  CHECK(parse_and_format("<190>2026-06-15 08:00:00 fw deny x") == "@0 host=fw | deny x");
  CHECK(parse_and_format("<190>Jun 15 10:00:00 CEST 2026 fw x", "Europe/Berlin") ==
        "@0 host=fw | x");
}

TEST_CASE("uptimes, zone abbreviations and other vendor variants are parsed") {
  CHECK(parse_and_format("<189>71: r1: 1w2d: %LINK-3-X: x") ==
        "unusable=1w2d seq=71 host=r1 | %LINK-3-X: x");
  CHECK(parse_and_format("<189>71: 00:00:46: %LINK-3-X: x") ==
        "unusable=00:00:46 seq=71 | %LINK-3-X: x");
  CHECK(parse_and_format("<189>nx1: 2026 Jun 15 08:00:00 UTC: %ETH-5-X: x") ==
        "@0 host=nx1 | %ETH-5-X: x");
  CHECK(parse_and_format("<189>9: RP/0/RSP0/CPU0:Jun 15 08:00:00.5 UTC: ifmgr[3]: x") ==
        "@500 seq=9 node=RP/0/RSP0/CPU0 program=ifmgr pid=3 | x");
  CHECK(parse_and_format("<14>Jun 15 04:00:00 EDT h app: x") == "@0 host=h program=app | x");
  CHECK(parse_and_format("<14>Jun 15 08:00:00 IST h x") ==
        "unusable=Jun 15 08:00:00 IST host=h | x");
  CHECK(parse_and_format("<14>Jun 15 2026 10:00:00 DST sw x", "Europe/Berlin") == "@0 host=sw | x");
  CHECK(parse_and_format("<13>Jun 15 08:00:00 Message forwarded from aix1: su: x") ==
        "@0 host=aix1 program=su | x");
  CHECK(parse_and_format("<134>1 1781510400.297 MX100 flows x") == "@297 host=MX100 | flows x");
  CHECK(parse_and_format("<30>2026:06:15-08:00:00 utm ulogd[1]: x") ==
        "@0 host=utm program=ulogd pid=1 | x");
  CHECK(parse_and_format("<40>1 - h app web.3 - [INFO] x") ==
        "host=h program=app pid=web.3 | [INFO] x");
}

TEST_CASE("default formats of devices and daemons have the right host, program and time") {
  const auto [line, expected] = GENERATE(table<std::string, std::string>(
      {// Cisco IOS, IOS XR, NX-OS, ASA and ACE, and IOS behind a relay
       {"<190>12: sw1: Jun 15 2026 02:00:00.412 mdt: %SYS-5-X: x",
        "@412 seq=12 host=sw1 | %SYS-5-X: x"},
       {"<182>864: r1 RP/0/RP0/CPU0:Jun 15 08:00:00.593 UTC: sshd[67]: x",
        "@593 seq=864 node=RP/0/RP0/CPU0 host=r1 program=sshd pid=67 | x"},
       {"<182>8: LC/0/1/CPU0:Jun 15 08:00:00.593 : ifmgr[2]: x",
        "@593 seq=8 node=LC/0/1/CPU0 program=ifmgr pid=2 | x"},
       {"<189>: 2026 Jun 15 08:00:00 UTC: %VSHD-5-CONFIG: x", "@0 | %VSHD-5-CONFIG: x"},
       {"<166>2026-06-15T08:00:00Z asa1 : %ASA-6-302013: x", "@0 host=asa1 | %ASA-6-302013: x"},
       {"<134>Jun 15 08:00:00 192.0.2.1: %ACE-3-251010: x", "@0 host=192.0.2.1 | %ACE-3-251010: x"},
       {"<134>Jun 15 08:00:00 ace1: %ACE-3-251010: x", "@0 host=ace1 | %ACE-3-251010: x"},
       {"<189>Jun 15 08:00:00 r1 71: %SYS-5-X: x", "@0 host=r1 | 71: %SYS-5-X: x"},
       // Juniper, Fortinet, Palo Alto, F5, Huawei, Arista and MikroTik
       {"<28>Jun 15 08:00:00 mx1 mib2d[17]: LINK_DOWN: x",
        "@0 host=mx1 program=mib2d pid=17 | LINK_DOWN: x"},
       {R"(<14>1 2026-06-15T08:00:00Z srx1 RT_FLOW - DENY [junos@2636 a="1"])",
        R"(@0 host=srx1 program=RT_FLOW msgid=DENY sd=[junos@2636 a="1"] | )"},
       {"<189>date=2026-06-15 time=08:00:00 devname=fw1",
        "| date=2026-06-15 time=08:00:00 devname=fw1"},
       {"<14>Jun 15 08:00:00 PA-220 1,2026/06/15 08:00:00,7,TRAFFIC",
        "@0 host=PA-220 | 1,2026/06/15 08:00:00,7,TRAFFIC"},
       {"<134>Jun 15 08:00:00 slot1/bigip1 notice tmsh[1]: x",
        "@0 level=notice host=slot1/bigip1 program=tmsh pid=1 | x"},
       {"<188>Jun 15 2026 08:00:00 hw1 %%01IFNET/4/IF_STATE(l)[0]:x",
        "@0 host=hw1 | %%01IFNET/4/IF_STATE(l)[0]:x"},
       {"<165>Jun 15 08:00:00 leaf1 Ebra: %LINEPROTO-5-UPDOWN: x",
        "@0 host=leaf1 program=Ebra | %LINEPROTO-5-UPDOWN: x"},
       {"<30>Jun 15 08:00:00 MikroTik user admin logged in",
        "@0 host=MikroTik | user admin logged in"},
       // VMware, BusyBox, rsyslog and syslog-ng
       {"<166>2026-06-15T08:00:00.123Z esx1 Hostd: info hostd[20] x",
        "@123 host=esx1 program=Hostd | info hostd[20] x"},
       {"<30>Jun 15 08:00:00 box daemon.info ntpd: x",
        "@0 level=daemon.info host=box program=ntpd | x"},
       {"<134>Jun 15 08:00:00 user.info cms1 authp: x",
        "@0 level=user.info host=cms1 program=authp | x"},
       {"<30>Jun 15 08:00:00 web1 mon[12:0]: x", "@0 host=web1 program=mon pid=12:0 | x"},
       {"<30>Jun 15 08:00:00 web1 error reading: x", "@0 host=web1 | error reading: x"},
       {"<30>Jun 15 08:00:00 src@web1 cron[3]: x", "@0 host=src@web1 program=cron pid=3 | x"},
       {"<14>1 2026-06-15T08:00:00Z h a - - [origin] x", "@0 host=h program=a sd=[origin] | x"},
       {"<14>1 2026-06-15t08:00:00z h1 a - - - x", "@0 host=h1 program=a | x"},
       // CEF, LEEF and plain text after a shortened RFC 5424 header
       {"<134>1 2026-06-15T08:00:00Z v1 CEF:0|A|B|9|7|On|5|a=1 b=2 c=3 d=4",
        "@0 host=v1 | CEF:0|A|B|9|7|On|5|a=1 b=2 c=3 d=4"},
       {"<134>1 2026-06-15T08:00:00Z v1 LEEF:2.0|A|B|1|x", "@0 host=v1 | LEEF:2.0|A|B|1|x"},
       {"<134>Jun 15 08:00:00 v1 CEF: 0|A|B", "@0 host=v1 | CEF: 0|A|B"},
       {"<134>1 2026-06-15T08:00:00Z v1 the disk is now full",
        "@0 host=v1 | the disk is now full"}}));
  CHECK(parse_and_format(line) == expected);
}

TEST_CASE("a zone or a word of the text is not taken as the host") {
  const auto [line, expected] = GENERATE(table<std::string, std::string>(
      {{"<14>1 2026-06-15 17:00:00 +0900 h a 1 - - x", "@0 host=h program=a pid=1 | x"},
       {"<14>1 2026-06-15T17:00:00 JST h a 1 - - x", "@0 host=h program=a pid=1 | x"},
       {"<14>1 2026-06-15T08:00:00 DC01 a 1 - - x", "@0 host=DC01 program=a pid=1 | x"},
       {"<189>1: Jun 15 08:00:00 MSK+3: %A-5-B: x",
        "unusable=Jun 15 08:00:00 MSK+3 seq=1 | %A-5-B: x"},
       {"<189>1: Jun 15 08:00:00 CET-DST: %A-5-B: x",
        "unusable=Jun 15 08:00:00 CET-DST seq=1 | %A-5-B: x"},
       {"<189>1: Jun 15 08:00:00 EST5EDT: %A-5-B: x",
        "unusable=Jun 15 08:00:00 EST5EDT seq=1 | %A-5-B: x"},
       {"<30>Sun Jun 15 08:00:00 h a: x", "unusable=Sun Jun 15 08:00:00 host=h program=a | x"},
       {"<30>Jun 15 08:00:00 last message repeated 3 times",
        "@0 | last message repeated 3 times"}}));
  CHECK(parse_and_format(line) == expected);
}

TEST_CASE("the fields and the text account for every word of a line") {
  check_property([] {
    const std::string prefix = generate_text({"71: ", "72: ", "r1: ", "r2 ", "RP/0/CPU0:", ":"});
    const std::string time =
        pick_choice({"Jun 15 08:00:00", "*Jun 15 2026 08:00:00 UTC:", "1 2026-06-15T08:00:00Z"});
    const std::string words =
        generate_text({" h1", " 192.0.2.1:", " user.info", " notice", " app:", " mon[12:0]:", " -",
                       " [origin]", R"( [a@3 k="v"])", " CEF:0|A", " %SYS-5-X:", " w9"});
    const std::string start = "<14>" + (generate_number(0, 1) == 0 ? "" : prefix);
    const std::string line = start + time + words;
    TimestampParser timestamp_parser("UTC");
    timestamp_parser.set_current_time(reference_millis);
    const SyslogMessage message = parse_syslog(line, timestamp_parser);
    const VendorFields vendor = message.vendor.value_or(VendorFields());
    std::string unaccounted = line;
    unaccounted.replace(0, 4, 4, ' ');
    if (message.time) unaccounted.replace(start.size(), time.size(), time.size(), ' ');
    for (const std::string_view field :
         {vendor.unusable_time, vendor.counter, vendor.sequence, vendor.node, vendor.level,
          message.host, message.program, message.pid, message.msgid, message.structured_data,
          message.text}) {
      if (!field.empty())
        unaccounted.replace(field.data() - line.data(), field.size(), field.size(), ' ');
    }
    expect_true(unaccounted.find_first_not_of(" :[]-") == std::string::npos, line);
  });
}

TEST_CASE("every priority is parsed, in short and long lines") {
  for (const std::string suffix : {"", "Jun 15 08:00:00 h x"}) {
    for (int number = 0; number < 1200; ++number) {
      const std::string line = fmt::format("<{}>{}", number, suffix);
      std::string_view unread = line;
      REQUIRE(take_priority(unread) == (number <= 191 ? number : no_priority));
      REQUIRE(unread == (number <= 191 ? suffix : line));
    }
  }
}

TEST_CASE("host, program and pid of any length are parsed completely") {
  check_property([] {
    const std::string host = "h" + generate_text({"a", "z9", "-", ".0", "_", "Q"}).substr(0, 200);
    const std::string program = "p" + generate_text({"a", "z9", "-", "/", "(", "Q"}).substr(0, 200);
    const std::string pid = "1" + generate_text({"0", "9", "w"}).substr(0, 200);
    const std::string text = pick_choice({"x", "a text of more than sixteen bytes"});
    const std::string fields =
        fmt::format("host={} program={} pid={} | {}", host, program, pid, text);
    expect_equal(parse_and_format(
                     fmt::format("<14>Jun 15 08:00:00 {} {}[{}]: {}", host, program, pid, text)),
                 "@0 " + fields);
    expect_equal(parse_and_format(fmt::format("<14>1 - {} {} {} - - {}", host, program, pid, text)),
                 fields);
  });
}

TEST_CASE("no host is extracted from a line without a timestamp") {
  for (const std::string text :
       {"date=2026-06-05 time=08:00:00 act=deny", "ERROR: x", "1 packet lost", "404: x", "15/Jun/",
        "app: Jun 15 08:00:00 x", "May I ask", ""}) {
    CHECK(parse_and_format("<189>" + text) == "| " + text);
  }
  CHECK(parse_and_format("<14>app[12]: x") == "program=app pid=12 | x");
}

TEST_CASE("an invalid syslog line is marked and keeps its whole text") {
  for (const std::string line :
       {"{\"a\":1}", "<192>x", "<>x", "<14", "<14>Feb 30 08:00:00 h x",
        "<14>1 2026-13-01T08:00:00Z h a - - - x", "<14>1 - h a", "<14>1 2026-06-15 h a - - - x",
        "<14>2 2026-06-15T08:00:00Z h a - - - x", "<14>1 - h a - - [a k=\"]"}) {
    CHECK(parse_and_format(line) == "! " + line);
  }
}

TEST_CASE("any line splits into header and text, independently of the previous line") {
  check_property([] {
    const std::string valid_line = pick_choice(
        {"<189>71: r1: *Jun 15 2026 08:00:00.1 UTC: app[7]: x", "<14>Jun  5 08:00:00 2026 h a: x",
         R"(<14>1 2026-06-15T08:00:00+08:00 h a 1 m [a b="\""] x)"});
    const std::string line =
        mutate_text(valid_line, {" ", ":", "9", "[", "]", "\"", "\\", "-", "\xff"});
    TimestampParser timestamp_parser("Europe/Berlin");
    timestamp_parser.set_current_time(reference_millis);
    parse_syslog(valid_line, timestamp_parser);
    const SyslogMessage message = parse_syslog(line, timestamp_parser);
    expect_equal(format_fields(message), parse_and_format(line, "Europe/Berlin"));
    expect_true(line.ends_with(message.text) && (message.error.empty() || message.text == line),
                line);
    for (const std::string_view field :
         {message.host, message.program, message.pid, message.structured_data}) {
      expect_true(
          line.substr(0, line.size() - message.text.size()).find(field) != std::string::npos, line);
    }
  });
}

}  // namespace runnel::pp_listen
