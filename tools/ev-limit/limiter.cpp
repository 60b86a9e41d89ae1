#include "tools/ev-limit/limiter.hpp"

#include <cstdlib>

#include "common/aggregation/group_aggregator.hpp"
#include "common/base/error.hpp"
#include "common/log/log.hpp"
#include "common/record/event_time.hpp"

namespace runnel::ev_limit {
namespace {

constexpr Duration default_period = std::chrono::seconds(1);
constexpr Duration default_window = std::chrono::minutes(1);
constexpr Duration sample_lifetime = std::chrono::hours(24);

uint64_t get_table_size(const LimitOptions& options) {
  const int table_count = int{options.rate.has_value()} + int{options.sample_interval.has_value()} +
                          int{options.unique_template.has_value()};
  if (table_count == 0) throw UsageError("no limit is given; use --rate, --sample or --unique");
  return options.max_memory / table_count;
}

}  // namespace

Limiter::Limiter(const LimitOptions& options)
    : options_(options),
      period_millis_(options.period.value_or(default_period).count()),
      window_millis_(options.window.value_or(default_window).count()),
      kept_times_(window_millis_, get_table_size(options)),
      sample_counts_(sample_lifetime.count(), get_table_size(options)),
      rate_counts_(period_millis_, get_table_size(options)) {
  if (options.period && !options.rate) throw UsageError("--per requires --rate");
  if (options.window && !options.unique_template) throw UsageError("--window requires --unique");
  if (period_millis_ == 0 || window_millis_ == 0)
    throw UsageError("--per and --window must be at least 1ms");
  if (options.max_memory < mebibyte) throw UsageError("--max-memory must be at least 1M");
  if (options.unique_template &&
      !unique_template_.emplace(*options.unique_template).uses_record_text()) {
    throw UsageError("--unique: '{}' has no text of the record; use an escape such as %{{@body}}",
                     *options.unique_template);
  }
}

bool Limiter::should_keep(const Record& record, int64_t now_millis) {
  const int64_t event_millis =
      unique_template_ || options_.rate ? find_event_time(record).value_or(now_millis) : now_millis;
  KeptTime* kept_time = nullptr;
  if (unique_template_) {
    if (const auto [text, error] = unique_template_->expand_record(record); error.empty()) {
      has_unique_value_ = true;
      kept_time = &kept_times_.get_value(text, now_millis);
      if (std::abs(event_millis - kept_time->millis) < window_millis_) return false;
    }
  }
  const std::string_view group = options_.sample_interval || options_.rate
                                     ? build_group_key(record, options_.group_by, group_key_)
                                     : "";
  if (options_.sample_interval &&
      sample_counts_.get_value(group, now_millis)++ % *options_.sample_interval != 0)
    return false;
  if (options_.rate && !is_within_rate(record, group, event_millis, now_millis)) return false;
  if (kept_time != nullptr) kept_time->millis = event_millis;
  if (kept_times_.take_overflow() || sample_counts_.take_overflow() ||
      rate_counts_.take_overflow()) {
    log::write_rate_limited("memory",
                            "--max-memory={} is full, so older values are forgotten and some "
                            "records pass that exceed the limit",
                            format_size(options_.max_memory));
  }
  return true;
}

void Limiter::report_unused_template(uint64_t record_count) const {
  if (!options_.unique_template || has_unique_value_ || record_count == 0) return;
  log::warning("--unique '{}' had no value in {}, because a header is missing",
               *options_.unique_template, format_count(record_count, "record"));
}

// A count also expires after one period of real time, or a sender whose clock has stopped would
// lose all its later records.
bool Limiter::is_within_rate(const Record& record, std::string_view group, int64_t event_millis,
                             int64_t now_millis) {
  const int64_t period_index = event_millis / period_millis_;
  rate_key_.clear();
  rate_key_.append_bytes({reinterpret_cast<const char*>(&period_index), sizeof period_index});
  rate_key_.append_bytes(group);
  RateCount& entry = rate_counts_.get_value(rate_key_.get_view(), now_millis);
  if (now_millis >= entry.expiry_millis) entry = {0, now_millis + period_millis_};
  if (entry.count == *options_.rate) log_exceeded_rate(record);
  return entry.count++ < *options_.rate;
}

void Limiter::log_exceeded_rate(const Record& record) const {
  std::vector<std::string> values;
  values.reserve(options_.group_by.size());
  for (const std::string& name : options_.group_by)
    values.emplace_back(get_group_value(record, name));
  log::write_rate_limited("rate", "{} exceeds --rate {} per {}, so records are dropped",
                          describe_group(options_.group_by, values), *options_.rate,
                          format_duration(Duration(period_millis_)));
}

}  // namespace runnel::ev_limit
