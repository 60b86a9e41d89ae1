#include "tools/pp-listen/syslog/syslog_message.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/net/address.hpp"
#include "common/time/timestamp_fields.hpp"
#include "common/time/timestamp_tokens.hpp"
#include "tools/pp-listen/syslog/syslog_tokens.hpp"

namespace runnel::pp_listen {
namespace {

using Style = TimestampParser::Style;

class SyslogParser {
 public:
  SyslogParser(std::string_view line, TimestampParser& timestamp_parser, SyslogMessage& message)
      : remaining_(line), timestamp_parser_(timestamp_parser), message_(message) {}

  // Returns the mark for an invalid header, or "" on success.
  std::string_view parse_message() {
    message_.priority = take_priority(remaining_);
    if (message_.priority == no_priority)
      return "not syslog: it does not begin with a priority like <14>";
    if (!parse_rfc5424_header()) parse_rfc3164_header();
    message_.text = remaining_;
    return error_;
  }

 private:
  void set_timestamp(const TimestampParser::ParseResult& result) {
    const TimeResult& time = result.time;
    if (time && time.value >= start_of_1980_millis &&
        time.value <= timestamp_parser_.get_current_time() + one_year_millis) {
      message_.time = time.value;
      message_.time_trust = result.trust;
    } else if (time || time.error == TimestampFields::unknown_zone_error ||
               time.error == TimestampFields::weekday_mismatch_error ||
               time.error == TimestampParser::ambiguous_order_error) {
      get_vendor_fields().unusable_time = result.text;
    } else {
      error_ = "bad syslog header: no such date or time";
    }
  }

  // Returns false, and consumes nothing, if the input does not start like an RFC 5424 header.
  bool parse_rfc5424_header() {
    std::string_view remaining = remaining_;
    if (remaining.empty() || !is_digit(remaining[0])) return false;
    if (!consume_prefix(remaining, "1 ")) return reject_other_version();
    if (!consume_prefix(remaining, "- ")) {
      auto time = timestamp_parser_.parse_timestamp(remaining, Style::iso);
      if (time.trust == TimeTrust::year) [[unlikely]]
        include_detached_zone(remaining, time);
      if (time.text.empty() || !remaining.substr(time.text.size()).starts_with(' '))
        return parse_nonstandard_timestamp(remaining);
      remaining.remove_prefix(time.text.size() + 1);
      set_timestamp(time);
    }
    remaining_ = remaining;
    if (!parse_rfc5424_fields()) {
      message_.host = message_.program = message_.pid = message_.msgid = {};
      remaining_ = remaining;
      parse_host_and_tag();
    }
    return true;
  }

  // `time` starts `text` and has no zone. Extends it if a zone follows, as in "08:00:00 +0900".
  [[gnu::noinline]] void include_detached_zone(std::string_view text,
                                               TimestampParser::ParseResult& time) {
    std::string_view after = text.substr(time.text.size());
    if (consume_prefix(after, " ") && !after.empty() &&
        (is_upper_case(after[0]) || starts_with_signed_number(after)))
      time = timestamp_parser_.parse_timestamp(text, Style::syslog);
  }

  // Returns false if the words after the host are text: some senders use only the version, the
  // timestamp and the host of RFC 5424.
  bool parse_rfc5424_fields() {
    for (std::string_view* field :
         {&message_.host, &message_.program, &message_.pid, &message_.msgid}) {
      if (starts_with_payload(remaining_))
        return field != &message_.host && field != &message_.program;
      if (remaining_.empty()) error_ = "bad syslog header: RFC 5424 fields are missing";
      *field = take_field(remaining_);
      if (*field == "-") *field = {};
      if (!take_field_end()) error_ = "bad syslog header: an RFC 5424 field is too long";
    }
    if (!parse_structured_data() && !message_.pid.empty() && !message_.msgid.empty() &&
        !remaining_.starts_with('['))
      return false;
    remaining_ = strip_bom(remaining_);
    return true;
  }

  // Returns true, and sets the error, if a version other than 1 precedes an RFC 3339 timestamp.
  [[gnu::noinline]] bool reject_other_version() {
    std::string_view remaining = remaining_;
    if (take_digits(remaining, 3).empty() || !consume_prefix(remaining, " ") ||
        !starts_with_iso_date(remaining) || remaining.find_first_of("Tt ") != 10 ||
        remaining[10] == ' ')
      return false;
    error_ = "bad syslog header: the RFC 5424 version is not 1";
    return true;
  }

  static bool starts_with_iso_date(std::string_view text) {
    return take_digits(text, 4).size() == 4 && consume_prefix(text, "-") &&
           !take_digits(text, 2).empty() && text.starts_with('-');
  }

  // Parses what follows the version if it is not an RFC 3339 timestamp. Meraki devices send an
  // epoch time and then only the host.
  [[gnu::noinline]] bool parse_nonstandard_timestamp(std::string_view text) {
    std::string_view remaining = text;
    if (const std::string_view seconds = take_digits(remaining, 10); seconds.size() == 10) {
      int64_t millis = parse_digits(seconds) * 1000;
      if (consume_prefix(remaining, "."))
        millis += parse_fraction_millis(take_digits(remaining, 9));
      if (!remaining.starts_with(' ')) return false;
      set_timestamp({{text.begin(), remaining.begin()}, {millis}, TimeTrust::offset});
      remaining_ = remaining.substr(1);
      parse_host();
    } else if (parse_timestamp(text, Style::syslog)) {
      parse_fields_after_timestamp();
    } else if (starts_with_iso_date(text)) {
      error_ = "bad syslog header: the RFC 5424 timestamp is incomplete or invalid";
    } else {
      return false;
    }
    return true;
  }

  bool take_field_end() { return remaining_.empty() || consume_prefix(remaining_, " "); }

  // Returns false if the field is absent: some senders do not send "-" either.
  bool parse_structured_data() {
    if (remaining_ == "-" || remaining_.starts_with("- ")) {
      remaining_.remove_prefix(1);
    } else if (starts_with_structured_data(remaining_)) {
      message_.structured_data = remaining_.substr(0, measure_structured_data());
      remaining_.remove_prefix(message_.structured_data.size());
    } else {
      return false;
    }
    if (!take_field_end()) error_ = "bad syslog header: the structured data is not closed";
    return true;
  }

  // Returns the size of the structured data, or 0 if it has no closing bracket.
  size_t measure_structured_data() const {
    bool is_quoted = false;
    for (size_t i = 0; i < remaining_.size(); ++i) {
      if (remaining_[i] == '"') {
        is_quoted = !is_quoted;
      } else if (is_quoted && remaining_[i] == '\\') {
        ++i;
      } else if (!is_quoted && remaining_[i] == ']' && remaining_.substr(i + 1, 1) != "[") {
        return i + 1;
      }
    }
    return 0;
  }

  void parse_rfc3164_header() {
    std::string_view remaining = remaining_;
    consume_prefix(remaining, " ");
    if (parse_timestamp(remaining, Style::syslog) || parse_cisco_prefix(remaining)) {
      parse_fields_after_timestamp();
    } else {
      parse_tag(false);
    }
  }

  void parse_fields_after_timestamp() {
    // A colon after the timestamp indicates that no host follows.
    const bool has_colon = consume_prefix(remaining_, ":") || consume_prefix(remaining_, " :");
    take_prefix_while(remaining_, 2, [](char c) { return c == ' '; });
    if (has_colon || !message_.host.empty()) {
      parse_tag(true);
    } else {
      parse_host_and_tag();
    }
  }

  // If `remaining` starts with a timestamp, sets `remaining_` to the text after it and returns
  // true.
  bool parse_timestamp(std::string_view remaining, Style style, bool needs_colon = false) {
    // Cisco prefixes the timestamp with '*' or '.' if the clock is not synchronized by NTP.
    const std::string_view clock_status =
        take_prefix_while(remaining, 1, [](char c) { return c == '*' || c == '.'; });
    const auto time = timestamp_parser_.parse_timestamp(remaining, style);
    remaining.remove_prefix(time.text.size());
    if (time.text.empty() || (needs_colon && !remaining.starts_with(':'))) return false;
    set_timestamp(time);
    if (!clock_status.empty()) get_vendor_fields().clock_status = clock_status;
    remaining_ = remaining;
    return true;
  }

  VendorFields& get_vendor_fields() {
    return message_.vendor ? *message_.vendor : message_.vendor.emplace();
  }

  // Stores `word` in `fields` if it is a number, or else in `name_field`. Returns false if that
  // would overwrite a field.
  static bool store_cisco_field(std::string_view word, std::string_view& name_field,
                                VendorFields& fields) {
    if (is_number(word))
      return std::exchange(fields.counter, std::exchange(fields.sequence, word)).empty();
    return word.empty() || std::exchange(name_field, word).empty();
  }

  // Before its timestamp, a Cisco device sends any of "COUNTER: ", "HOST: ", "SEQUENCE: " and
  // "RP/0/CPU0:", or only ":". IOS XR has no colon between the host and that node. Returns whether
  // a timestamp follows.
  [[gnu::noinline]] bool parse_cisco_prefix(std::string_view remaining) {
    VendorFields fields;
    std::string_view host;
    for (int field_index = 0; field_index < 5; ++field_index) {
      const std::string_view word = take_program(remaining);
      const bool is_node = word.find('/') != std::string_view::npos;
      const bool is_host = !word.empty() && !is_node && !is_number(word);
      if (!store_cisco_field(word, is_host ? host : fields.node, fields)) return false;
      if (is_host && consume_prefix(remaining, " ")) {
        std::string_view next = remaining;
        const std::string_view node = take_program(next);
        if (std::ranges::count(node, '/') < 2 || node.starts_with('/')) return false;
        continue;
      }
      if (!consume_prefix(remaining, ":") ||
          (!consume_prefix(remaining, " ") && !word.empty() && !is_node))
        return false;
      const std::string_view uptime = take_uptime(remaining);
      const bool has_no_time =
          remaining.starts_with('%') && (!fields.sequence.empty() || !uptime.empty());
      const bool needs_colon = fields.sequence.empty() && fields.node.empty() && !host.empty();
      fields.unusable_time = uptime;
      message_.vendor = fields;
      if (has_no_time) remaining_ = remaining;
      if (has_no_time || parse_timestamp(remaining, Style::cisco, needs_colon)) {
        message_.host = host;
        return !has_no_time;
      }
      message_.vendor.reset();
    }
    return false;
  }

  void parse_host_and_tag() {
    const std::string_view text = remaining_;
    parse_host();
    if (parse_tag(true)) return;
    if (text.starts_with("last message repeated ")) {  // BSD syslogd sends it without a host
      message_.host = {};
      remaining_ = text;
    } else {
      parse_level_and_tag();
    }
  }

  // Parses a level before the host or the tag: "user.info HOST TAG", "HOST user.info TAG" (BusyBox)
  // or "HOST notice TAG" (F5). parse_host() has consumed the first of these words.
  [[gnu::noinline]] void parse_level_and_tag() {
    if (is_selector(message_.host)) {
      get_vendor_fields().level = std::exchange(message_.host, {});
      parse_host();
      parse_tag(true);
      return;
    }
    const std::string_view text = remaining_;
    const std::string_view word = take_field(remaining_);
    const int severity = parse_severity_name(word);
    // Text can also start with a word like "error", so it needs a pid or the priority's severity.
    const bool needs_pid = severity >= 0 && severity != message_.priority % 8;
    if ((severity >= 0 || is_selector(word)) && consume_prefix(remaining_, " ") &&
        parse_tag(!needs_pid)) {
      get_vendor_fields().level = word;
    } else {
      remaining_ = text;
    }
  }

  void parse_host() {
    std::string_view remaining = remaining_;
    const bool is_aix = consume_prefix(remaining, "Message forwarded from ");
    std::string_view word = take_host(remaining);
    if (word.empty() || !consume_prefix(remaining, " ")) return;
    if (word.find(':') != std::string_view::npos && !Address::parse_address(word)) {
      // Only an address, or a name before a Cisco mnemonic, is distinguishable from a tag.
      if (!word.ends_with(':')) return;
      word.remove_suffix(1);
      const bool is_name =
          !word.empty() && !is_number(word) && word.find(':') == std::string_view::npos;
      if (!Address::parse_address(word) &&
          !(is_name && (is_aix || starts_with_mnemonic(remaining))))
        return;
    }
    // Without a tag after it, a word like "postfix/smtpd" or "ann@example.com" starts the text.
    if (std::ranges::any_of(word, [](char c) { return c == '/' || c == '@'; })) [[unlikely]] {
      if (word.starts_with('/') || !may_start_with_tag(remaining)) return;
    }
    if (word != "-") message_.host = word;
    consume_prefix(remaining, ": ");
    remaining_ = remaining;
  }

  // Parses "sshd[12]: " or "su: ", and returns whether it did. The second form could be the first
  // word of any text, so it is a tag only if `is_in_header` is set.
  bool parse_tag(bool is_in_header) {
    std::string_view remaining = remaining_;
    const std::string_view program = take_program(remaining);
    std::string_view pid;
    if (consume_prefix(remaining, "[")) {
      pid = is_in_header ? take_pid(remaining) : take_digits(remaining, 10);
      if (pid.empty() || !consume_prefix(remaining, "]")) return false;
    }
    const bool has_colon = consume_prefix(remaining, ":");
    const bool is_terminated = consume_prefix(remaining, " ") || remaining.empty();
    // A relay puts its own header before the counter of a switch, which is not a program.
    const bool is_tag = pid.empty() ? is_in_header && has_colon && is_terminated &&
                                          !is_number(program) && !starts_with_payload(remaining_)
                                    : has_colon || (is_in_header && is_terminated);
    if (program.empty() || !is_tag) return false;
    message_.program = program;
    message_.pid = pid;
    remaining_ = remaining;
    return true;
  }

  std::string_view remaining_;
  TimestampParser& timestamp_parser_;
  SyslogMessage& message_;
  std::string_view error_;
};

}  // namespace

// Defined out of line: inlined, the compiler zeroes the struct with a string instruction (rep
// stos), which has a high startup latency.
SyslogMessage::SyslogMessage() = default;

[[gnu::flatten]] SyslogMessage parse_syslog(std::string_view line,
                                            TimestampParser& timestamp_parser) {
  SyslogMessage message;
  if (const auto error = SyslogParser(line, timestamp_parser, message).parse_message();
      !error.empty()) [[unlikely]] {
    message.priority = std::exchange(message, {}).priority;
    message.text = line;
    message.error = error;
  }
  return message;
}

}  // namespace runnel::pp_listen
