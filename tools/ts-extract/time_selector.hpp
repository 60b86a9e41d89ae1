// Selects the event time among the values of several `time_keys`, in JSON or in key=value pairs.
// The first valid value is selected, unless a later one is more trusted and can be the same
// instant. Keys like "time" and "t" also name durations, and "date" other dates, so their values
// need more evidence.
#pragma once

#include <optional>
#include <string_view>

#include "tools/ts-extract/event_time.hpp"

namespace runnel::ts_extract {

// An epoch number below this, in 2001, has fewer than ten digits of seconds. It is more likely a
// duration, or counts from another epoch, as .NET's ticks and Apple's reference date do.
inline constexpr int64_t min_ten_digit_millis = 1'000'000'000'000;

class TimeSelector {
 public:
  // `rank` is the key's index in `time_keys`. `may_be_duration` is true if the value has no stated
  // unit, and is an integer of at most ten digits or a number below `min_ten_digit_millis`.
  void add_candidate(size_t rank, const EventTime& time, bool may_be_duration);

  // Returns whether no further candidate can change the result.
  bool is_decided() const {
    return selected_ && *selected_ && selected_->trust == TimeTrust::offset && !is_doubtful_;
  }

  // Returns nullopt if there was no candidate, and the first error if none was valid.
  const std::optional<EventTime>& get_result() const { return selected_; }

 private:
  std::optional<EventTime> selected_;
  bool is_doubtful_ = false;  // `selected_` may be a duration
  bool has_conflict_ = false;
};

// Returns whether `text` is an integer of at most ten digits.
inline bool is_short_integer(std::string_view text) {
  return text.size() <= 10 && !take_digits(text, 10).empty() && text.empty();
}

}  // namespace runnel::ts_extract
