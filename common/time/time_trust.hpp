// How much of a time its event stated. A time never replaces one that is more trusted.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace runnel {

// In ascending order of trust.
enum class TimeTrust : uint8_t {
  guess,   // the year was inferred, even if a zone was stated
  year,    // the year was stated, but no zone
  offset,  // an epoch number, or a year and an offset or zone
};

// The values of the header `time_trust`, indexed by TimeTrust.
inline constexpr std::array<std::string_view, 3> time_trust_names{"guess", "year", "offset"};

constexpr std::string_view format_time_trust(TimeTrust trust) {
  return time_trust_names[static_cast<size_t>(trust)];
}

constexpr std::optional<TimeTrust> parse_time_trust(std::string_view name) {
  for (const TimeTrust trust : {TimeTrust::offset, TimeTrust::year, TimeTrust::guess}) {
    if (name == format_time_trust(trust)) return trust;
  }
  return std::nullopt;
}

}  // namespace runnel
