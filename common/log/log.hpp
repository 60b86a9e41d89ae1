// Log messages on stderr, one line each, as "tool: text" or "tool: warning: text". Control
// characters are escaped here, so a message may quote a sender's text. Any thread may log. Like
// stderr, the logger is process-wide.
#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "common/base/clock.hpp"

namespace runnel::log {

// The default level is info. -q selects error, and --verbose selects debug.
enum class Level { error, warning, info, debug };

void set_tool_name(std::string_view name);
std::string_view get_tool_name();
void set_level(Level level);
bool is_level_enabled(Level level);

void write_message(Level level, std::string_view text);

// Logs a warning at most once a minute for each `topic`, and counts those that it suppresses.
// Topics are never evicted, so they must come from a small set.
void write_rate_limited_text(std::string_view topic, std::string_view text);

// Logs the latest suppressed warning, with its count, of each topic whose minute has ended at
// `now`.
void flush_suppressed_warnings(Clock::time_point now = never);

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write_message(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write_message(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write_message(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write_message(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void write_rate_limited(std::string_view topic, fmt::format_string<Args...> format,
                        Args&&... args) {
  write_rate_limited_text(topic, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace runnel::log
