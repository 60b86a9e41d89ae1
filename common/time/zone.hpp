// Time zones, and the zone names that occur in logs. calendar.hpp defines *instant* and *local
// time*. Event times are clustered, so a Zone caches a range of instants with a constant offset.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/cli/command.hpp"

namespace runnel {

// Parses "Z", "+8", "+08", "+0800" or "+08:00" as seconds east of UTC.
std::optional<int64_t> parse_offset(std::string_view text);

class Zone {
 public:
  // `name` is an IANA name or an offset. An empty `name` selects $TZ, or else the system's zone. An
  // unknown zone throws UsageError, and never falls back to UTC.
  explicit Zone(const std::string& name);

  static Flag get_flag() {
    return {"--tz", "ZONE", "Time zone, like Asia/Shanghai (default: local)"};
  }

  int64_t get_offset_at(int64_t instant) {
    return instant >= cached_begin_ && instant <= cached_end_ ? cached_offset_
                                                              : look_up_offset(instant);
  }

  // If a transition skipped `local`, uses the offset from before the transition. If `local`
  // occurred twice, returns the earlier instant.
  int64_t to_instant(int64_t local);

  // Returns the latest instant up to `not_after` whose local time is `local`. If a transition
  // skipped `local`, returns the instant of that transition.
  int64_t find_latest_instant(int64_t local, int64_t not_after) const;

  // Converts a local time that is labelled with `abbreviation`, such as CEST. Returns nullopt if
  // this zone does not use that abbreviation, or if its offset at `local` cannot be determined.
  std::optional<int64_t> to_instant(int64_t local, std::string_view abbreviation) const;

  // Returns whether this zone has used the abbreviation `word` at any time since 1980.
  bool has_abbreviation(std::string_view word) const { return find_abbreviation(word) != nullptr; }

 private:
  struct Abbreviation {
    std::string text;
    int64_t offset;
    bool has_one_offset = true;
    bool is_current = false;
  };

  const Abbreviation* find_abbreviation(std::string_view word) const;
  int64_t look_up_offset(int64_t instant);

  absl::TimeZone zone_;
  mutable std::vector<Abbreviation> abbreviations_;  // filled on first use
  int64_t cached_begin_ = 0;
  int64_t cached_end_ = -1;  // inclusive, so the range is initially empty
  int64_t cached_offset_ = 0;
};

// A prefilter that rejects most log levels and host names by their `last_letter`.
constexpr bool can_end_zone_abbreviation(char last_letter) {
  return last_letter == 'T' || last_letter == 'C' || last_letter == 'K' || last_letter == 'B' ||
         last_letter == 'A' || last_letter == 'Z' || last_letter == 'D';
}

// Removes a name like "Pacific Daylight Time" from the start of `text`, and returns whether there
// was one. The name need not be known if it ends in "Standard Time", for example.
bool take_long_zone_name(std::string_view& text);

// Returns whether `word` is an abbreviation of `default_zone`, or of a zone that is common in logs,
// even an ambiguous one.
bool is_zone_abbreviation(std::string_view word, const Zone& default_zone);

// Converts `local` to an instant in the zone `name`, which is an offset like +08:00 or GMT+8, an
// abbreviation of `default_zone`, an unambiguous abbreviation, a long name like "Pacific Daylight
// Time", or an IANA id like Europe/Berlin. An abbreviation may be in any letter case, and "+480"
// is an offset in minutes. Returns nullopt for any other name, unless one of its meanings is the
// offset of `default_zone`: CST, for example, is used in China, Cuba and Chicago.
std::optional<int64_t> to_instant_in_named_zone(int64_t local, std::string_view name,
                                                const Zone& default_zone);

}  // namespace runnel
