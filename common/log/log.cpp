#include "common/log/log.hpp"

#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/log/terminal.hpp"

namespace runnel::log {
namespace {

struct RateLimitState {
  Clock::time_point suppress_until = Clock::time_point::min();
  uint64_t pending_count = 0;
  std::string latest_message;
};

std::string tool_name;
Level max_level = Level::info;
std::mutex rate_limits_mutex;
std::map<std::string, RateLimitState, std::less<>> rate_limits;

void write_pending(RateLimitState& state, Clock::time_point now) {
  if (state.pending_count == 0 || now < state.suppress_until) return;
  state.suppress_until = Clock::now() + std::chrono::minutes(1);
  if (state.pending_count == 1) write_message(Level::warning, state.latest_message);
  if (state.pending_count > 1)
    warning("{} (and {} more like it)", state.latest_message, state.pending_count - 1);
  state.pending_count = 0;
}

}  // namespace

void set_tool_name(std::string_view name) { tool_name = name; }
std::string_view get_tool_name() { return tool_name; }
void set_level(Level level) { max_level = level; }
bool is_level_enabled(Level level) { return level <= max_level; }

void write_message(Level level, std::string_view text) {
  if (!is_level_enabled(level)) return;
  // A single write keeps the line whole, since the stages of a pipeline share stderr.
  std::fputs(fmt::format("{}{}: {}{}\n", terminal::get_erase_sequence(STDERR_FILENO), tool_name,
                         level == Level::warning ? "warning: " : "", escape_unprintable(text))
                 .c_str(),
             stderr);
}

void write_rate_limited_text(std::string_view topic, std::string_view text) {
  const std::scoped_lock lock(rate_limits_mutex);
  RateLimitState& state = rate_limits[std::string(topic)];
  state.latest_message = text;
  ++state.pending_count;
  write_pending(state, Clock::now());
}

void flush_suppressed_warnings(Clock::time_point now) {
  const std::scoped_lock lock(rate_limits_mutex);
  for (auto& [topic, state] : rate_limits) write_pending(state, now);
}

}  // namespace runnel::log
