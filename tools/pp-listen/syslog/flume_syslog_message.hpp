// Parses a syslog line as Flume's sources do, for consumers that depend on their output. They
// extract the priority, version, timestamp and host. The tag and all later fields stay in the body.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/record/record.hpp"
#include "common/time/timestamp_parser.hpp"

namespace runnel::pp_listen {

// Flume has two syslog parsers, which use different header names.
enum class FlumeSource { multiport, tcp_or_udp };

struct KeepFields {
  bool priority = false;
  bool version = false;
  bool timestamp = false;
  bool hostname = false;

  // Parses the comma-separated value of --keep-fields. Throws UsageError for an unknown field.
  static KeepFields parse_field_list(std::string_view list);
};

class FlumeSyslogMessage {
 public:
  FlumeSyslogMessage(std::string_view line, FlumeSource source, TimestampParser& timestamp_parser);

  std::optional<int64_t> get_timestamp() const { return timestamp_; }
  // Adds all of Flume's headers except `timestamp`.
  void add_headers(Record& record) const;
  // Returns a view into the line, or into `storage` if `fields` must be prepended to the text.
  std::string_view build_body(KeepFields fields, Buffer& storage) const;

 private:
  bool parse_header(std::string_view remaining, TimestampParser& timestamp_parser);

  std::string_view line_;
  bool is_multiport_;
  int priority_;
  bool has_header_ = false;
  std::optional<int64_t> timestamp_;
  std::string_view version_;
  std::string_view timestamp_text_;
  std::string_view host_;
  std::string_view text_;
};

}  // namespace runnel::pp_listen
