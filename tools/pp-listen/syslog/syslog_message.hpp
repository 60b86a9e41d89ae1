// Parses the header of a syslog message: RFC 5424, RFC 3164, and vendor variants of RFC 3164.
//
// Without a timestamp, a host name cannot be distinguished from the first word of the text, so no
// host is extracted. Anything that is not recognized stays in `text`: only delimiters are
// discarded.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/net/syslog_priority.hpp"
#include "common/time/timestamp_parser.hpp"

namespace runnel::pp_listen {

// Fields that few senders have. They are optional as a group, so other messages skip them at once.
struct VendorFields {
  std::string_view unusable_time;  // in an unknown zone, or from an unset clock
  std::string_view counter;        // the first of two message numbers
  std::string_view sequence;
  std::string_view node;          // like "RP/0/RP0/CPU0"
  std::string_view clock_status;  // "*" or "."
  std::string_view level;         // like "notice" or "user.info"
};

// All views point into the parsed line, and are empty if it lacks that field.
struct SyslogMessage {
  SyslogMessage();

  int priority = no_priority;
  TimeTrust time_trust = TimeTrust::guess;
  std::optional<int64_t> time;
  std::optional<VendorFields> vendor;
  std::string_view host;
  std::string_view program;
  std::string_view pid;
  std::string_view msgid;
  std::string_view structured_data;
  std::string_view text;
  std::string_view error;  // if set, `text` is the whole line
};

SyslogMessage parse_syslog(std::string_view line, TimestampParser& timestamp_parser);

}  // namespace runnel::pp_listen
