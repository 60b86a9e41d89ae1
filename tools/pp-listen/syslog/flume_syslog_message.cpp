#include "tools/pp-listen/syslog/flume_syslog_message.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/net/syslog_priority.hpp"

namespace runnel::pp_listen {
namespace {

// Does not remove the space after the word.
std::string_view take_word(std::string_view& remaining) {
  return take_prefix_while(remaining, remaining.size(), [](char c) { return c != ' '; });
}

// A timestamp is one word, or three words like "Mar  9 07:05:03".
std::string_view take_timestamp(std::string_view& remaining) {
  const char* const begin = remaining.begin();
  const std::string_view first_word = take_word(remaining);
  const bool is_month = first_word.size() == 3 && is_letter(first_word.front());
  for (int word_count = is_month ? 2 : 0; word_count > 0; --word_count) {
    take_prefix_while(remaining, 2, [](char c) { return c == ' '; });
    take_word(remaining);
  }
  return {begin, remaining.begin()};
}

bool is_host_name(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == '@' || c == '-';
  });
}

}  // namespace

KeepFields KeepFields::parse_field_list(std::string_view list) {
  KeepFields fields;
  for (const std::string_view name : split_text(list, ',')) {
    if (name == "priority") {
      fields.priority = true;
    } else if (name == "version") {
      fields.version = true;
    } else if (name == "timestamp") {
      fields.timestamp = true;
    } else if (name == "hostname") {
      fields.hostname = true;
    } else {
      throw UsageError("'{}' is not one of priority, version, timestamp, hostname", name);
    }
  }
  return fields;
}

FlumeSyslogMessage::FlumeSyslogMessage(std::string_view line, FlumeSource source,
                                       TimestampParser& timestamp_parser)
    : line_(line), is_multiport_(source == FlumeSource::multiport), priority_(take_priority(line)) {
  has_header_ = priority_ != no_priority && parse_header(line, timestamp_parser);
}

bool FlumeSyslogMessage::parse_header(std::string_view remaining,
                                      TimestampParser& timestamp_parser) {
  if (consume_prefix(remaining, "1 ")) version_ = "1";
  if (!is_multiport_) consume_prefix(remaining, " ");
  timestamp_text_ = take_timestamp(remaining);
  if (!consume_prefix(remaining, " ")) return false;
  host_ = take_word(remaining);
  if (!consume_prefix(remaining, " ") || (!is_multiport_ && !is_host_name(host_))) return false;
  text_ = remaining;
  if (timestamp_text_ == "-") return true;
  const auto result =
      timestamp_parser.parse_timestamp(timestamp_text_, TimestampParser::Style::syslog);
  if (!result.time || result.text.size() != timestamp_text_.size()) return false;
  timestamp_ = result.time.value;
  return true;
}

void FlumeSyslogMessage::add_headers(Record& record) const {
  const bool is_valid = is_multiport_ ? has_header_ : priority_ != no_priority;
  if (!is_valid) record.add_header(HeaderName("flume.syslog.status"), "Invalid");
  if (is_valid || !is_multiport_) {
    record.add_header(HeaderName("Facility"), is_valid ? priority_ / 8 : 0);
    record.add_header(HeaderName("Severity"), is_valid ? priority_ % 8 : 0);
  }
  if (!has_header_) return;
  record.add_header(is_multiport_ ? HeaderName("Priority") : HeaderName("priority"), priority_);
  if (!version_.empty()) {
    record.add_header(is_multiport_ ? HeaderName("Version") : HeaderName("version"), version_);
  }
  if (is_multiport_ || host_ != "-") record.add_header(HeaderName("host"), host_);
}

std::string_view FlumeSyslogMessage::build_body(KeepFields fields, Buffer& storage) const {
  if (!has_header_ || text_.empty()) return line_;
  storage.clear();
  if (fields.priority) storage.append_bytes(line_.substr(0, line_.find('>') + 1));
  const auto append_field = [&](bool is_kept, std::string_view field) {
    if (!is_kept || field.empty()) return;
    storage.append_bytes(field);
    storage.append_bytes(' ');
  };
  append_field(fields.version, version_);
  append_field(fields.timestamp, timestamp_text_);
  append_field(fields.hostname, host_);
  if (storage.empty()) return text_;
  storage.append_bytes(text_);
  return storage.get_view();
}

}  // namespace runnel::pp_listen
