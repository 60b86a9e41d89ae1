// The range of accepted times, from --not-before to --not-after.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/time/timestamp_fields.hpp"

namespace runnel::ts_extract {

class TimeBounds {
 public:
  // Parses the `text` of `flag` as an absolute time, or throws UsageError.
  using TimeOptionParser = std::function<int64_t(std::string_view flag, const std::string& text)>;

  TimeBounds() = default;
  // Throws UsageError if a bound is invalid, or the range is empty at `now_millis`.
  TimeBounds(const std::optional<std::string>& not_before,
             const std::optional<std::string>& not_after, int64_t now_millis,
             const TimeOptionParser& parse_time);

  // Returns the reason that `millis` is not accepted, or an empty string.
  std::string_view find_range_error(int64_t millis, int64_t now_millis) const {
    if (millis < not_before_.resolve_time(now_millis)) return not_before_.error;
    return millis > not_after_.resolve_time(now_millis) ? not_after_.error : std::string_view();
  }

 private:
  struct Bound {
    int64_t millis;
    bool is_relative;  // `millis` is an offset from the current time
    std::string_view error;

    int64_t resolve_time(int64_t now_millis) const {
      return is_relative ? now_millis + millis : millis;
    }
  };

  static Bound parse_bound(std::string_view flag, const std::string& text, int default_sign,
                           const TimeOptionParser& parse_time);

  Bound not_before_{start_of_1980_millis, false, "the time is before 1980; see --not-before"};
  Bound not_after_{one_year_millis, true, "the time is over a year ahead; see --not-after"};
};

}  // namespace runnel::ts_extract
