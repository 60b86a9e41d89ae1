#include "tools/pp-listen/syslog/syslog_message.hpp"

#include "common/time/timestamp_fields.hpp"
#include "tests/fuzz/fuzzer.hpp"

void runnel::test::test_input(std::string_view input) {
  using namespace pp_listen;
  constexpr int64_t now = 1'781'510'400'000;
  TimestampParser fresh_parser("Europe/Berlin");
  fresh_parser.set_current_time(now);
  TimestampParser reused_parser = fresh_parser;
  const size_t end = std::min(input.find('\n'), input.size());
  parse_syslog(input.substr(std::min(end + 1, input.size())), reused_parser);
  TimestampParser reused_log_parser = fresh_parser;
  reused_log_parser.parse_timestamp(input.substr(std::min(end + 1, input.size())),
                                    TimestampParser::Style::log);
  input = input.substr(0, end);
  const auto fresh_result =
      TimestampParser(fresh_parser).parse_timestamp(input, TimestampParser::Style::log);
  const auto reused_result = reused_log_parser.parse_timestamp(input, TimestampParser::Style::log);
  require_invariant(reused_result.text == fresh_result.text &&
                        reused_result.time.value == fresh_result.time.value,
                    "a timestamp does not depend on the previous one");

  const SyslogMessage message = parse_syslog(input, fresh_parser);
  const SyslogMessage reused_message = parse_syslog(input, reused_parser);
  require_invariant(reused_message.time == message.time && reused_message.text == message.text &&
                        reused_message.host == message.host &&
                        reused_message.time_trust == message.time_trust,
                    "a message does not depend on the previous one");
  require_invariant(input.ends_with(message.text), "the text is a suffix of the line");
  require_invariant(message.error.empty() || message.text == input,
                    "an invalid line keeps its whole text");
  require_invariant(message.time.value_or(now) >= start_of_1980_millis &&
                        message.time.value_or(now) <= now + one_year_millis,
                    "the timestamp is between 1980 and one year from now");
  const std::string_view header = input.substr(0, input.size() - message.text.size());
  const VendorFields vendor = message.vendor.value_or(VendorFields());
  for (const std::string_view field :
       {vendor.unusable_time, vendor.counter, vendor.sequence, vendor.node, vendor.clock_status,
        vendor.level, message.host, message.program, message.pid, message.msgid,
        message.structured_data}) {
    require_invariant(header.find(field) != std::string_view::npos,
                      "every field is a substring of the header");
  }
}
