#include "common/base/units.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <span>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel {
namespace {

struct Unit {
  std::string_view name;
  uint64_t multiplier;
};

constexpr uint64_t day = 86'400'000;
constexpr auto duration_units =
    std::to_array<Unit>({{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", day}});
constexpr auto size_units = std::to_array<Unit>(
    {{"", 1}, {"k", 1ULL << 10}, {"m", 1ULL << 20}, {"g", 1ULL << 30}, {"t", 1ULL << 40}});

// Removes a decimal number and its unit from the front of `text`. A fraction is rounded up, so that
// a small value never becomes 0, which disables a limit.
std::optional<uint64_t> take_quantity(std::string_view& text, std::span<const Unit> units,
                                      uint64_t max_value) {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(number.size());
  const std::string_view name = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(name.size());

  std::string digits(number);
  unsigned __int128 divisor = 1;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    for (size_t i = point; i < digits.size(); ++i) divisor *= 10;
  }
  const auto value = digits.size() < 20 ? parse_integer<uint64_t>(digits) : std::nullopt;
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!value || unit == units.end()) return std::nullopt;
  const auto total =
      (static_cast<unsigned __int128>(*value) * unit->multiplier + divisor - 1) / divisor;
  if (total > max_value) return std::nullopt;
  return static_cast<uint64_t>(total);
}

}  // namespace

Duration parse_duration(std::string_view text) {
  constexpr uint64_t max_millis =
      36'500 * day;  // so that a deadline in nanoseconds cannot overflow
  const bool has_no_unit = std::ranges::none_of(text, is_letter);
  const std::string with_unit = std::string(text) + (has_no_unit ? "s" : "");
  uint64_t total = 0;
  for (std::string_view remaining = with_unit; !remaining.empty();) {
    const auto part = take_quantity(remaining, duration_units, max_millis - total);
    if (!part) throw UsageError("'{}' is not a duration; write 250ms, 30s, 10m, 2h or 1d", text);
    total += *part;
  }
  return Duration(total);
}

uint64_t parse_size(std::string_view text) {
  const std::string lower = to_lower_case(text);
  std::string_view remaining = lower;
  if (remaining.ends_with('b')) remaining.remove_suffix(1);
  if (remaining.ends_with('i')) remaining.remove_suffix(1);
  const auto bytes = take_quantity(remaining, size_units, INT64_MAX);
  if (!bytes || !remaining.empty()) {
    throw UsageError("'{}' is not a size; write 512, 64K, 128M or 2G", text);
  }
  return *bytes;
}

uint64_t parse_count(std::string_view text) {
  if (const auto count = parse_integer<uint64_t>(text)) return *count;
  throw UsageError("'{}' is not a whole number", text);
}

uint64_t parse_positive_count(std::string_view text) {
  const uint64_t count = parse_count(text);
  if (count == 0) throw UsageError("the number must be at least 1");
  return count;
}

std::string format_size(uint64_t bytes) {
  std::string_view unit = " bytes";
  for (const std::string_view larger_unit : {"K", "M", "G", "T"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger_unit;
  }
  return fmt::format("{}{}", bytes, unit);
}

std::string format_duration(Duration duration) {
  const uint64_t millis = duration.count();
  if (millis == 0) return "0s";
  const auto units = duration_units | std::views::reverse;
  const Unit& unit = *std::ranges::find_if(
      units, [&](const Unit& candidate) { return millis % candidate.multiplier == 0; });
  return fmt::format("{}{}", millis / unit.multiplier, unit.name);
}

}  // namespace runnel
