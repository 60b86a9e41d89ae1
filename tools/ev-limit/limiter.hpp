// Decides which records exceed a limit. When in doubt it keeps a record: a forgotten value or count
// starts again, and values are compared as bytes, never by a hash.
//
// A rate or a window applies to the `timestamp` of the records, so a backlog that is read quickly
// is not mistaken for a flood.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/cache/expiring_table.hpp"
#include "common/record/record.hpp"
#include "common/template/template.hpp"

namespace runnel::ev_limit {

struct LimitOptions {
  std::vector<std::string> group_by{"origin"};
  std::optional<uint64_t> rate;
  std::optional<Duration> period;
  std::optional<uint64_t> sample_interval;
  std::optional<std::string> unique_template;
  std::optional<Duration> window;
  uint64_t max_memory = 64 * mebibyte;
};

class Limiter {
 public:
  // Throws UsageError if `options` has no limit, or is inconsistent.
  explicit Limiter(const LimitOptions& options);

  // `now_millis` is the time since the epoch.
  bool should_keep(const Record& record, int64_t now_millis);
  // A --unique that no record had a value for is probably mistyped.
  void report_unused_template(uint64_t record_count) const;

 private:
  struct KeptTime {
    int64_t millis = INT64_MIN / 2;  // outside every window
  };

  struct RateCount {
    uint64_t count = 0;
    int64_t expiry_millis = 0;
  };

  bool is_within_rate(const Record& record, std::string_view group, int64_t event_millis,
                      int64_t now_millis);
  void log_exceeded_rate(const Record& record) const;

  const LimitOptions& options_;
  int64_t period_millis_;
  int64_t window_millis_;
  std::optional<Template> unique_template_;
  ExpiringTable<KeptTime> kept_times_;     // by the value of the template
  ExpiringTable<uint64_t> sample_counts_;  // by group
  ExpiringTable<RateCount> rate_counts_;   // by group and period
  bool has_unique_value_ = false;
  Buffer group_key_;
  Buffer rate_key_;
};

}  // namespace runnel::ev_limit
