#include "tools/pp-listen/protocol/record_builder.hpp"

#include "tools/pp-listen/syslog/syslog_message.hpp"

namespace runnel::pp_listen {

RecordBuilder::RecordBuilder(const ListenOptions& options, RecordCallback emit_record)
    : options_(options),
      emit_record_(std::move(emit_record)),
      charset_(options.charset),
      fragment_mark_(make_fragment_reason(options.max_line)) {
  if (options.parses_syslog) timestamp_parser_.emplace(options.zone);
}

void RecordBuilder::serialize_sender_headers() {
  has_sender_headers_ = true;
  if (arrival_millis_ == unknown_time) arrival_millis_ = get_epoch_millis();
  sender_headers_.clear();
  timestamp_parser_ ? timestamp_parser_->set_current_time(arrival_millis_)
                    : sender_headers_.add_header(header::timestamp, arrival_millis_);
  sender_headers_.add_header(header::remote_address, sender_->endpoint.address.to_string());
  sender_headers_.add_header(header::remote_port, sender_->endpoint.port);
  if (sender_->proxy)
    sender_headers_.add_header(header::proxy_address, sender_->proxy->to_string());
  sender_headers_.add_header(header::port, sender_->local_address.endpoint.port);
  constexpr uint64_t typical_header_size = 128;
  work_per_record_ = typical_header_size + sender_->error.size();
  for (const auto& [name, value] : sender_->headers) {
    sender_headers_.add_header(name, value);
    work_per_record_ += value.size();
  }
  record_.reset_with_headers(sender_headers_);
}

void RecordBuilder::emit_record(const Line& event, std::string_view error) {
  if (!has_sender_headers_) serialize_sender_headers();
  work_done_ += work_per_record_ + event.text.size() + error.size();
  record_.reset_to_same_headers(sender_headers_);
  if (blank_line_count_ > 0) [[unlikely]] {
    record_.add_header(header::blank_lines, std::exchange(blank_line_count_, 0));
  }
  if (!error.empty()) mark_record(record_, error);
  charset_.set_body(record_, event, fragment_mark_);
  // It comes after the marks about the body, which tell a filter that it cannot redact the record.
  if (!sender_->error.empty()) mark_record(record_, sender_->error);
  if (timestamp_parser_ && event.is_fragment) {
    record_.add_header(header::timestamp, arrival_millis_);
  } else if (timestamp_parser_) {
    options_.flume_source ? add_flume_headers() : add_syslog_headers();
  }
  emit_record_(record_);
}

[[gnu::flatten]] void RecordBuilder::add_syslog_headers() {
  const SyslogMessage message = parse_syslog(record_.get_body(), *timestamp_parser_);
  const auto add_header_if_present = [this](HeaderName name, std::string_view value) {
    if (!value.empty()) record_.add_header(name, value);
  };
  record_.add_header(header::timestamp, message.time.value_or(arrival_millis_));
  // RFC 3164 has no year, and a constant value is encoded at compile time.
  if (message.time && message.time_trust == TimeTrust::guess) {
    record_.add_header(header::time_trust, format_time_trust(TimeTrust::guess));
  } else if (message.time) {
    record_.add_header(header::time_trust, format_time_trust(message.time_trust));
  }
  if (message.priority != no_priority) {
    record_.add_header(HeaderName("facility"), message.priority / 8);
    record_.add_header(HeaderName("severity"), message.priority % 8);
  }
  add_header_if_present(HeaderName("host"), message.host);
  add_header_if_present(HeaderName("program"), message.program);
  add_header_if_present(HeaderName("pid"), message.pid);
  add_header_if_present(HeaderName("msgid"), message.msgid);
  add_header_if_present(header::structured_data, message.structured_data);
  if (message.vendor) [[unlikely]] {
    add_header_if_present(HeaderName("counter"), message.vendor->counter);
    add_header_if_present(HeaderName("sequence"), message.vendor->sequence);
    add_header_if_present(HeaderName("node"), message.vendor->node);
    add_header_if_present(HeaderName("clock_status"), message.vendor->clock_status);
    add_header_if_present(HeaderName("syslog_level"), message.vendor->level);
    add_header_if_present(HeaderName("syslog_time"), message.vendor->unusable_time);
  }
  if (!message.error.empty()) mark_record(record_, message.error);
  if (!options_.keeps_raw)
    record_.set_body(message.text.empty() ? message.structured_data : message.text);
}

void RecordBuilder::add_flume_headers() {
  const FlumeSyslogMessage message(record_.get_body(), *options_.flume_source, *timestamp_parser_);
  record_.add_header(header::timestamp, message.get_timestamp().value_or(arrival_millis_));
  message.add_headers(record_);
  if (options_.keeps_raw) return;
  record_.set_body(message.build_body(options_.keep_fields.value_or(KeepFields()), body_storage_));
}

}  // namespace runnel::pp_listen
