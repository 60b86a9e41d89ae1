#include "common/aggregation/group_aggregator.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/log/log.hpp"
#include "common/record/event_time.hpp"
#include "common/stream/line_splitter.hpp"

namespace runnel {
namespace {

constexpr size_t max_error_summaries = 4;

std::string_view truncate_text(std::string_view text) {
  return text.size() <= GroupAggregator::max_text_size
             ? text
             : take_fragment(text, GroupAggregator::max_text_size);
}

void append_key_part(std::string_view value, Buffer& key) {
  static_assert(GroupAggregator::max_text_size <= UINT8_MAX);
  key.append_bytes(static_cast<char>(value.size()));
  key.append_bytes(value);
}

// Uses the Space-Saving algorithm, like the groups: if the list is full, a new error replaces the
// least frequent one.
void count_error(std::vector<ErrorSummary>& error_summaries, const Record& record) {
  const auto estimate_count = [](const ErrorSummary& error_summary) {
    return error_summary.count + error_summary.max_undercount;
  };
  const std::string_view text = truncate_text(record.get_error());
  auto entry = std::ranges::find(error_summaries, text, &ErrorSummary::text);
  if (entry == error_summaries.end()) {
    if (error_summaries.size() < max_error_summaries) error_summaries.emplace_back();
    entry = std::ranges::min_element(error_summaries, {}, estimate_count);
    *entry = {std::string(text), std::string(truncate_text(record.get_body())),
              record.get_body().size() > GroupAggregator::max_text_size, 0, estimate_count(*entry)};
  }
  ++entry->count;
  std::ranges::sort(error_summaries, std::greater(), &ErrorSummary::count);
}

}  // namespace

void RateWindow::count_event(int64_t second) {
  for (int64_t next = std::max(latest_second_, second - length_seconds) + 1; next <= second; ++next)
    counts_[next % length_seconds] = 0;
  latest_second_ = second;
  ++counts_[second % length_seconds];
}

double RecordGroup::compute_average_rate() const {
  constexpr int64_t millis_per_second = 1000;
  if (events == 0) return 0;
  const int64_t span_millis = max_event_time - min_event_time;
  // n events delimit n - 1 intervals.
  return span_millis < millis_per_second ? static_cast<double>(events)
                                         : static_cast<double>(events - 1) * millis_per_second /
                                               static_cast<double>(span_millis);
}

std::vector<std::string> parse_header_names(std::string_view list) {
  constexpr size_t max_header_count = 8;
  std::vector<std::string> names;
  for (const std::string_view name : split_text(list, ',')) {
    if (names.emplace_back(trim_whitespace(name)).empty())
      throw UsageError("empty header name in '{}'; expected HEADER,...", list);
  }
  if (names.size() > max_header_count)
    throw UsageError("expected at most {} header names, found {}", max_header_count, names.size());
  return names;
}

// Falls back to `remote_address` for a missing `origin`, so that records that have not passed
// through tag-origin still identify their sender.
std::string_view get_group_value(const Record& record, std::string_view header_name) {
  auto value = record.find_header(header_name);
  if (!value && header_name == header::origin) value = record.find_header(header::remote_address);
  return truncate_text(value.value_or(""));
}

std::string describe_group(const std::vector<std::string>& group_by,
                           const std::vector<std::string>& values) {
  std::string text;
  for (size_t index = 0; index < group_by.size(); ++index)
    text += fmt::format("{}{}={}", index == 0 ? "" : " ", group_by[index],
                        values[index].empty() ? "-" : values[index]);
  return text;
}

std::string_view build_group_key(const Record& record, const std::vector<std::string>& group_by,
                                 Buffer& scratch) {
  if (group_by.size() == 1) return get_group_value(record, group_by.front());
  scratch.clear();
  for (const std::string& name : group_by) append_key_part(get_group_value(record, name), scratch);
  return scratch.get_view();
}

void GroupAggregator::set_expected_groups(const ExpectedGroups& expected) {
  GroupMap previous_groups = std::exchange(expected_groups_, {});
  has_expected_column_ = expected.has_column;
  for (const std::vector<std::string>& row : expected.rows) {
    RecordGroup group;
    key_.clear();
    for (const std::string& value : row)
      append_key_part(group.values.emplace_back(truncate_text(value)), key_);
    const auto previous = previous_groups.find(get_key());
    expected_groups_.emplace(std::string(key_.get_view()),
                             previous == previous_groups.end() ? group : previous->second);
  }
  for (auto& [key, group] : groups_) {
    RecordGroup* const expected_group = group.expected_group = find_expected_group(group.values);
    if (expected_group == nullptr) continue;
    expected_group->events = std::max(expected_group->events, group.events);
    expected_group->last_seen_millis =
        std::max(expected_group->last_seen_millis, group.last_seen_millis);
  }
}

RecordGroup* GroupAggregator::find_expected_group(const std::vector<std::string>& values) {
  if (expected_groups_.empty()) return nullptr;
  key_.clear();
  for (size_t index = 0; index < values.size(); ++index)
    append_key_part(has_expected_column_[index] ? std::string_view(values[index]) : "", key_);
  const auto entry = expected_groups_.find(get_key());
  return entry == expected_groups_.end() ? nullptr : &entry->second;
}

void GroupAggregator::add_record(const Record& record, int64_t now_millis, int64_t second) {
  const GroupTotals increment{1, record.get_body_size(), record.is_marked() ? 1U : 0U};
  RecordGroup& group = find_or_create_group(record, now_millis);
  totals_ += increment;
  for (RecordGroup* const counted_group : {&group, group.expected_group}) {
    if (counted_group == nullptr) continue;
    *counted_group += increment;
    counted_group->last_seen_millis = now_millis;
  }
  if (mode_ == Mode::ranking) add_details(group, record, now_millis, second);
}

void GroupAggregator::add_details(RecordGroup& group, const Record& record, int64_t now_millis,
                                  int64_t second) {
  group.rate_window.count_event(second);
  rate_window_.count_event(second);
  group.last_seen_second = second;
  if (record.is_marked()) count_error(group.error_summaries, record);
  if (group.origin_name.empty())
    group.origin_name = truncate_text(record.find_header(header::origin_name).value_or(""));

  int64_t event_time = now_millis;
  if (const auto timestamp = find_event_time(record)) {
    event_time = *timestamp;
    group.lag_millis = now_millis - event_time;
    group.max_lag_millis = std::max(group.max_lag_millis, group.lag_millis);
  }
  group.min_event_time = std::min(group.min_event_time, event_time);
  group.max_event_time = std::max(group.max_event_time, event_time);
}

RecordGroup& GroupAggregator::find_or_create_group(const Record& record, int64_t now_millis) {
  const std::string_view key = build_group_key(record, group_by_, key_);
  auto entry = groups_.find(absl::string_view(key.data(), key.size()));
  if (entry == groups_.end()) {
    if (groups_.size() >= max_groups_)
      mode_ == Mode::ranking ? evict_groups() : evict_idle_groups(now_millis);
    const bool has_room = groups_.size() < max_groups_;
    if (has_room) entry = groups_.try_emplace(std::string(key)).first;
    RecordGroup& group = has_room ? entry->second : remainder_;
    group.max_undercount = max_undercount_;
    group.values.resize(group_by_.size());
    for (size_t index = 0; index < group_by_.size(); ++index)
      group.values[index] = get_group_value(record, group_by_[index]);
    group.expected_group = find_expected_group(group.values);
    if (!has_room) return remainder_;
  }
  return entry->second;
}

void GroupAggregator::evict_idle_groups(int64_t now_millis) {
  constexpr int64_t check_interval_millis = 60'000;
  constexpr int64_t max_idle_millis = 3'600'000;
  if (now_millis < next_eviction_millis_) return;
  next_eviction_millis_ = now_millis + check_interval_millis;
  absl::erase_if(groups_, [&](const auto& entry) {
    return now_millis - entry.second.last_seen_millis >= max_idle_millis;
  });
  if (groups_.size() < max_groups_) return;
  log::write_rate_limited("groups",
                          "all {} groups are in use, so new ones are counted in the series with "
                          "remainder=\"true\"; raise --max-groups, or group by other headers",
                          max_groups_);
}

// Evicts half of the groups. Keeps the quarter with the most marked records, and another quarter
// with the most events among the remaining groups.
void GroupAggregator::evict_groups() {
  using GroupIterator = GroupMap::iterator;
  std::vector<GroupIterator> entries;
  entries.reserve(groups_.size());
  for (auto entry = groups_.begin(); entry != groups_.end(); ++entry) entries.push_back(entry);
  const auto estimate_events = [](GroupIterator entry) {
    return entry->second.events + entry->second.max_undercount.events;
  };
  const auto estimate_marks = [](GroupIterator entry) {
    return entry->second.marked == 0 ? 0
                                     : entry->second.marked + entry->second.max_undercount.marked;
  };
  const auto quarter = static_cast<ptrdiff_t>(entries.size() / 4);
  std::ranges::nth_element(entries, entries.begin() + quarter, std::greater(),
                           [&](GroupIterator entry) {
                             return std::pair(estimate_marks(entry), estimate_events(entry));
                           });
  std::ranges::nth_element(entries.begin() + quarter, entries.begin() + 2 * quarter, entries.end(),
                           std::greater(), estimate_events);
  for (const GroupIterator& entry : std::span(entries).subspan(2 * quarter)) {
    max_undercount_.events = std::max(max_undercount_.events, estimate_events(entry));
    max_undercount_.marked = std::max(max_undercount_.marked, estimate_marks(entry));
    evicted_totals_ += entry->second;
    groups_.erase(entry);
  }
}

}  // namespace runnel
