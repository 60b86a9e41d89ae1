// The one-letter template escapes that format a time. They follow Flume, not strftime: %n is the
// month, and %e, %k and %l have no padding. Names are English in every locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace runnel {

struct ZonedTime {
  int64_t instant;
  int64_t offset;  // seconds east of UTC
};

// Returns the period, in seconds of local time, during which the escape's text is constant. Returns
// nullopt if `letter` is not a time escape.
std::optional<int64_t> get_time_escape_resolution(char letter);

std::string format_time_escape(char letter, ZonedTime time);

}  // namespace runnel
