// The keys that loggers use for the event time, in JSON and in key=value pairs.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/text.hpp"

namespace runnel::ts_extract {

// In order of likelihood. Keys such as created_at are excluded, because they describe the subject
// of the message and not the event.
inline constexpr auto time_keys = std::to_array<std::string_view>(
    {"@timestamp", "timestamp", "ts", "time", "@t", "event_time", "eventTime", "datetime",
     "asctime", "timeMillis", "instant", "log_time", "logTime", "time_iso8601", "time_local",
     "__REALTIME_TIMESTAMP", "_time", "t", "date"});

inline constexpr size_t no_time_key = time_keys.size();

// Returns whether `key` names the zone of a time beside it.
inline bool is_zone_key(std::string_view key) {
  static constexpr auto zone_keys =
      std::to_array<std::string_view>({"tz", "timezone", "time_zone", "utc_offset", "utcOffset"});
  return key.size() >= 2 &&
         ((key[1] | 0x20) == 'z' || (key[1] | 0x20) == 'i' || (key[1] | 0x20) == 't') &&
         ((key[0] | 0x20) == 't' || (key[0] | 0x20) == 'u') &&
         std::ranges::any_of(zone_keys, [&](std::string_view zone_key) {
           return equals_ignoring_case(key, zone_key);
         });
}

// A prefilter: returns whether a zone key is near enough to `value`, which points into `json`, to
// be the key before or after its field.
inline bool has_zone_key_near(std::string_view json, std::string_view value) {
  constexpr size_t max_distance_before = 96;
  // Most keys are rejected by their first letter, without a search for their end.
  const auto starts_zone_key = [&](size_t offset) {
    if (offset >= json.size() || ((json[offset] | 0x20) != 't' && (json[offset] | 0x20) != 'u'))
      return false;
    const auto* const key_end = std::find(json.begin() + offset, json.end(), '"');
    return is_zone_key({json.begin() + offset, key_end});
  };
  const size_t begin = value.begin() - json.begin();
  size_t next_quote = begin + value.size();
  while (next_quote < json.size() && json[next_quote] != '"') ++next_quote;
  if (starts_zone_key(next_quote + 1)) return true;
  // The time is often the first field.
  if (begin < std::string_view(R"({"tz":0,"t":)").size()) return false;
  for (size_t i = begin - std::min(begin, max_distance_before); i < begin; ++i) {
    if (json[i] == '"' && starts_zone_key(i + 1)) return true;
  }
  return false;
}

// Returns the index of `key` in `time_keys`, ignoring case, or `no_time_key`.
inline size_t get_time_key_rank(std::string_view key) {
  // A prefilter that rejects most keys: for each key size, a bitmask of the case-folded first
  // bytes.
  static constexpr auto initials = [] {
    std::array<uint32_t, 32> bits{};
    for (const std::string_view time_key : time_keys)
      bits[time_key.size()] |= 1U << (time_key.front() & 31);
    return bits;
  }();
  if (key.empty() || key.size() >= initials.size() ||
      (initials[key.size()] >> (key.front() & 31) & 1) == 0)
    return no_time_key;
  return std::ranges::find_if(
             time_keys,
             [&](std::string_view time_key) { return equals_ignoring_case(key, time_key); }) -
         time_keys.begin();
}

}  // namespace runnel::ts_extract
