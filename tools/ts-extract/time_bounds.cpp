#include "tools/ts-extract/time_bounds.hpp"

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace runnel::ts_extract {

TimeBounds::TimeBounds(const std::optional<std::string>& not_before,
                       const std::optional<std::string>& not_after, int64_t now_millis,
                       const TimeOptionParser& parse_time) {
  if (not_before) {
    not_before_ = parse_bound("--not-before", *not_before, -1, parse_time);
    not_before_.error = "the time is before --not-before";
  }
  if (not_after) {
    not_after_ = parse_bound("--not-after", *not_after, 1, parse_time);
    not_after_.error = "the time is after --not-after";
  }
  if ((not_before || not_after) &&
      not_before_.resolve_time(now_millis) > not_after_.resolve_time(now_millis)) {
    throw UsageError("--not-before ({}) is after --not-after ({}), so no time would be accepted",
                     not_before.value_or("by default 1980"),
                     not_after.value_or("by default a year ahead"));
  }
}

// A duration needs a unit, because a bare number is an epoch time.
TimeBounds::Bound TimeBounds::parse_bound(std::string_view flag, const std::string& text,
                                          int default_sign, const TimeOptionParser& parse_time) {
  std::string_view duration = text;
  int sign = default_sign;
  if (consume_prefix(duration, "-")) {
    sign = -1;
  } else if (consume_prefix(duration, "+")) {
    sign = 1;
  }
  const bool is_duration = !duration.empty() && is_letter(duration.back()) &&
                           duration.find_first_not_of("0123456789.dhms") == std::string_view::npos;
  if (!is_duration) return {parse_time(flag, text), false};
  try {
    return {sign * parse_duration(duration).count(), true};
  } catch (const UsageError& usage_error) {
    throw UsageError("{}: {}", flag, usage_error.what());
  }
}

}  // namespace runnel::ts_extract
