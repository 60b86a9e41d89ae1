#include "tools/ts-extract/time_selector.hpp"

#include "tools/ts-extract/time_keys.hpp"

namespace runnel::ts_extract {
namespace {

constexpr std::string_view small_number_error =
    "the time is a number before 2001, which may be a duration or use another epoch; name it with "
    "--json";

}  // namespace

void TimeSelector::add_candidate(size_t rank, const EventTime& time, bool may_be_duration) {
  const bool is_duration_key = time_keys[rank] == "time" || time_keys[rank] == "t";
  const bool is_small = may_be_duration && time && time.value < min_ten_digit_millis;
  if (has_conflict_) return;
  if (!time || is_small) {
    if (selected_) return;
    selected_ = time ? EventTime::make_error(small_number_error) : time;
    return;
  }
  const auto select_candidate = [&] {
    selected_ = time;
    is_doubtful_ = may_be_duration && is_duration_key;
  };
  if (!selected_ || !*selected_) return select_candidate();
  const bool is_same = can_be_same_instant(*selected_, time);
  const bool is_date_key = time_keys[rank] == "date";
  if (is_doubtful_ && !is_same && !is_date_key) {
    selected_ = EventTime::make_error("the time differs between two keys; name one with --json");
    has_conflict_ = true;
  } else if (time.trust > selected_->trust &&
             (is_same || (selected_->trust == TimeTrust::guess && !is_date_key))) {
    select_candidate();
  }
}

}  // namespace runnel::ts_extract
