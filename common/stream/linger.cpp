#include "common/stream/linger.hpp"

#include <algorithm>
#include <utility>

namespace runnel {

void Linger::add_flag(Command& command, Duration& max_delay) {
  const auto parse_delay = [](std::string_view text) {
    constexpr Duration limit = std::chrono::seconds(1);
    const Duration delay = parse_duration(text);
    if (delay > limit)
      throw UsageError("'{}' exceeds {}; write milliseconds as in 50ms", text,
                       format_duration(limit));
    return delay;
  };
  command.add_option({"--linger", "D",
                      fmt::format("Under load, batch events for up to D (default {}, at most 1s)",
                                  format_duration(max_delay))},
                     max_delay, parse_delay);
}

void Linger::begin_round(Clock::time_point now) {
  if (!std::exchange(is_in_round_, true)) {
    idle_time_ = now - std::max(round_end_, get_next_round_time());
    accumulation_time_ = {};
  }
  accumulation_time_ += now - std::exchange(round_start_, now);
}

Clock::duration Linger::choose_delay(uint64_t event_count) {
  // A smaller factor would mistake the noise in the first short rounds for a slower sender.
  constexpr double max_slowdown = 3;
  const bool has_grown = event_count > std::exchange(last_event_count_, event_count);
  if (event_count == 0 || idle_time_ >= std::max<Clock::duration>(delay_, first_delay)) return {};
  if (!is_delaying()) return first_delay;
  const double rate =
      static_cast<double>(event_count) / std::chrono::duration<double>(accumulation_time_).count();
  if (delay_ <= first_delay) initial_rate_ = rate;
  if (event_count < 2 || rate * max_slowdown < initial_rate_) return {};
  return has_grown ? 2 * delay_ : delay_;
}

void Linger::end_round(Clock::time_point now, Totals totals, double fill_ratio) {
  if (!std::exchange(is_in_round_, false)) return;
  round_end_ = now;
  const uint64_t event_count = totals.event_count - totals_.event_count;
  const uint64_t byte_count = totals.byte_count - totals_.byte_count;
  totals_ = totals;
  delay_ = std::min<Clock::duration>(choose_delay(event_count), max_delay_);
  fill_ratio = std::max({fill_ratio, static_cast<double>(event_count) / max_round_event_count,
                         static_cast<double>(byte_count) / max_round_size});
  if (delay_ * fill_ratio > accumulation_time_)
    delay_ = std::chrono::floor<Clock::duration>(accumulation_time_ / fill_ratio);
  if (delay_ < Duration(1)) delay_ = {};  // a timeout is rounded up to milliseconds
}

}  // namespace runnel
