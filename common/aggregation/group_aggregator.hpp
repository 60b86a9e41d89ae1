// Counts records by group, in bounded memory.
//
// In Mode::ranking, when the table is full, the groups that rank low by both marked records and
// events are evicted, and their counts are added to the evicted totals. A group created later is
// ranked for eviction as if it already had the largest counts of any evicted group
// (`max_undercount`; the Space-Saving algorithm). A sender with many events or marks therefore
// stays in the table, however late it starts and however many other senders there are. Its counts
// can lack its earliest records, so is_exact() is false.
//
// In Mode::series no count may fall. A group leaves a full table only after an idle hour, and until
// then the records of new groups are counted in the remainder.
#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/aggregation/expected_groups.hpp"
#include "common/base/text.hpp"
#include "common/record/record.hpp"

namespace runnel {

// The event count of each of the last `length_seconds` seconds, in a circular buffer.
class RateWindow {
 public:
  static constexpr int64_t length_seconds = 64;

  void count_event(int64_t second);
  uint32_t get_count(int64_t second) const {
    return second > latest_second_ || second <= latest_second_ - length_seconds
               ? 0
               : counts_[static_cast<uint64_t>(second) % length_seconds];
  }

 private:
  std::array<uint32_t, length_seconds> counts_{};
  int64_t latest_second_ = 0;
};

struct GroupTotals {
  uint64_t events = 0;
  uint64_t bytes = 0;
  uint64_t marked = 0;

  void operator+=(const GroupTotals& other) {
    events += other.events;
    bytes += other.bytes;
    marked += other.marked;
  }
  double get_marked_share() const {
    return events == 0 ? 0 : static_cast<double>(marked) / static_cast<double>(events);
  }
};

struct ErrorSummary {
  std::string text;
  std::string sample;  // a prefix of the body of one record with this error
  bool is_sample_truncated = false;
  uint64_t count = 0;
  uint64_t max_undercount = 0;
};

struct RecordGroup : GroupTotals {
  std::vector<std::string> values;  // one for each header that records are grouped by
  std::string origin_name;
  std::vector<ErrorSummary> error_summaries;  // at most four, the most frequent first
  std::optional<int64_t> lag_millis;          // read time minus event time of the latest event
  std::optional<int64_t> max_lag_millis;
  int64_t min_event_time = INT64_MAX;
  int64_t max_event_time = INT64_MIN;
  int64_t last_seen_second = 0;
  int64_t last_seen_millis = 0;           // since the epoch; 0 if the group has had no record
  RecordGroup* expected_group = nullptr;  // the one that its records also count in
  RateWindow rate_window;
  GroupTotals max_undercount;

  bool is_exact() const { return max_undercount.events == 0; }
  // Returns events per second of event time, which is also correct while a backlog is read.
  double compute_average_rate() const;
};

// Parses the value of --by. Throws UsageError if it is invalid.
std::vector<std::string> parse_header_names(std::string_view list);

// Returns the value by which `record` is grouped, which is "" if it lacks the header.
std::string_view get_group_value(const Record& record, std::string_view header_name);
// Returns text such as "app=pay owner=payments".
std::string describe_group(const std::vector<std::string>& group_by,
                           const std::vector<std::string>& values);
// Returns bytes that identify the group of `record`. They are part of `record` or of `scratch`.
std::string_view build_group_key(const Record& record, const std::vector<std::string>& group_by,
                                 Buffer& scratch);

class GroupAggregator {
 public:
  static constexpr size_t max_text_size = 200;  // in bytes, for a header value, error or sample

  using GroupMap = absl::node_hash_map<std::string, RecordGroup>;
  enum class Mode { ranking, series };  // a series has only totals and `last_seen_millis`

  explicit GroupAggregator(std::vector<std::string> group_by, size_t max_groups = 10'000,
                           Mode mode = Mode::ranking)
      : group_by_(std::move(group_by)), max_groups_(max_groups), mode_(mode) {}

  // Replaces the expected groups. One that stays expected keeps its counts.
  void set_expected_groups(const ExpectedGroups& expected);

  // `now_millis` is the wall-clock time since the epoch. `second` comes from a steady clock and
  // must not be negative.
  void add_record(const Record& record, int64_t now_millis, int64_t second);

  const std::vector<std::string>& get_group_by() const { return group_by_; }
  const GroupMap& get_groups() const { return groups_; }
  const GroupTotals& get_totals() const { return totals_; }
  const RateWindow& get_rate_window() const { return rate_window_; }
  const GroupTotals& get_evicted_totals() const { return evicted_totals_; }
  const RecordGroup& get_remainder() const { return remainder_; }
  // Each counts the records that have its values in the columns of the file.
  const GroupMap& get_expected_groups() const { return expected_groups_; }

 private:
  absl::string_view get_key() const { return {key_.get_view().data(), key_.size()}; }
  RecordGroup& find_or_create_group(const Record& record, int64_t now_millis);
  RecordGroup* find_expected_group(const std::vector<std::string>& values);
  void add_details(RecordGroup& group, const Record& record, int64_t now_millis, int64_t second);
  void evict_groups();
  void evict_idle_groups(int64_t now_millis);

  std::vector<std::string> group_by_;
  size_t max_groups_;
  Mode mode_;
  GroupMap groups_;
  GroupMap expected_groups_;
  std::vector<bool> has_expected_column_;
  RecordGroup remainder_;
  int64_t next_eviction_millis_ = 0;
  Buffer key_;
  GroupTotals totals_;
  RateWindow rate_window_;
  GroupTotals evicted_totals_;
  GroupTotals max_undercount_;
};

}  // namespace runnel
