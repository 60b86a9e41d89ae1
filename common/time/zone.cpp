#include "common/time/zone.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/time/calendar.hpp"
#include "common/time/timestamp_tokens.hpp"

namespace runnel {
namespace {

absl::CivilSecond to_civil_second(int64_t local) { return absl::CivilSecond() + local; }

struct ZoneName {
  std::string_view abbreviation;  // empty if it is ambiguous
  std::string_view long_name;     // without " Time"
  int offset_minutes;
};

// clang-format off
constexpr auto zone_names = std::to_array<ZoneName>({
    {"UTC", "Coordinated Universal", 0}, {"GMT", "Greenwich Mean", 0},
    {"HST", "Hawaii Standard", -600}, {"HST", "Hawaii-Aleutian Standard", -600},
    {"AKST", "Alaska Standard", -540}, {"AKDT", "Alaska Daylight", -480},
    {"", "Pacific Standard", -480}, {"PDT", "Pacific Daylight", -420},
    {"MST", "Mountain Standard", -420}, {"MDT", "Mountain Daylight", -360},
    {"", "Central Standard", -360}, {"", "Central Daylight", -300},
    {"EST", "Eastern Standard", -300}, {"EDT", "Eastern Daylight", -240},
    {"", "Atlantic Standard", -240}, {"ADT", "Atlantic Daylight", -180},
    {"NST", "Newfoundland Standard", -210}, {"NDT", "Newfoundland Daylight", -150},
    {"BRT", "Brasilia Standard", -180}, {"BRST", "Brasilia Summer", -120},
    {"WET", "Western European Standard", 0}, {"WEST", "Western European Summer", 60},
    {"WAT", "West Africa Standard", 60}, {"CAT", "Central Africa", 120}, {"EAT", "East Africa", 180},
    {"ICT", "Indochina", 420}, {"WITA", "Central Indonesia", 480},
    {"", "British Summer", 60}, {"", "Irish Standard", 60},
    {"CET", "Central European Standard", 60}, {"CET", "Central European", 60},
    {"CEST", "Central European Summer", 120},
    {"EET", "Eastern European Standard", 120}, {"EET", "Eastern European", 120},
    {"EEST", "Eastern European Summer", 180},
    {"SAST", "South Africa Standard", 120}, {"MSK", "Moscow Standard", 180},
    {"", "Israel Standard", 120}, {"IDT", "Israel Daylight", 180},
    {"PKT", "Pakistan Standard", 300}, {"", "India Standard", 330}, {"NPT", "Nepal", 345},
    {"WIB", "Western Indonesia", 420}, {"", "China Standard", 480},
    {"", "Taipei Standard", 480}, {"", "Philippine Standard", 480},
    {"HKT", "Hong Kong Standard", 480}, {"SGT", "Singapore Standard", 480},
    {"JST", "Japan Standard", 540}, {"KST", "Korean Standard", 540},
    {"AWST", "Australian Western Standard", 480},
    {"ACST", "Australian Central Standard", 570}, {"ACDT", "Australian Central Daylight", 630},
    {"AEST", "Australian Eastern Standard", 600}, {"AEDT", "Australian Eastern Daylight", 660},
    {"NZST", "New Zealand Standard", 720}, {"NZDT", "New Zealand Daylight", 780},
    {"MET", "Middle Europe", 60}, {"MEST", "Middle Europe Summer", 120},
    {"MEZ", "Central European", 60}, {"MESZ", "Central European Summer", 120},
    {"MYT", "Malaysia", 480}, {"PHT", "Philippine", 480}, {"UT", "Universal", 0},
    {"", "中国标准时间", 480}, {"", "北京时间", 480}, {"", "协调世界时", 0}});
// clang-format on

// These are ambiguous, have changed their offset, or are also ordinary words.
constexpr auto ambiguous_abbreviations = std::to_array<std::string_view>(
    {"AST", "BST", "CDT",  "CST",  "IST",  "PST",  "AFT",  "ALMT", "AMT", "ART",
     "AZT", "BDT", "BJT",  "BOT",  "CHST", "CLST", "CLT",  "COT",  "ECT", "FJT",
     "GST", "HDT", "IRDT", "IRST", "MMT",  "MSD",  "NOVT", "PET",  "PYT", "SAMT",
     "SST", "TRT", "UYT",  "UZT",  "VET",  "VLAT", "WIT",  "YEKT"});

// The meanings of the commonest ambiguous abbreviations, as offsets in minutes.
constexpr auto ambiguous_offsets = std::to_array<std::pair<std::string_view, int>>({{"AST", -240},
                                                                                    {"AST", 180},
                                                                                    {"BST", 60},
                                                                                    {"BST", 360},
                                                                                    {"CDT", -300},
                                                                                    {"CDT", -240},
                                                                                    {"CST", -360},
                                                                                    {"CST", -300},
                                                                                    {"CST", 480},
                                                                                    {"IST", 60},
                                                                                    {"IST", 120},
                                                                                    {"IST", 330},
                                                                                    {"PST", -480},
                                                                                    {"PST", 480}});

// `id` is untrusted input, so it is loaded only if it can name nothing but a file in the zoneinfo
// directory.
Zone* find_zone_by_id(std::string_view id) {
  thread_local StringMap<Zone> zone_cache;  // bounded by the number of zoneinfo files
  if (const auto found = zone_cache.find(id); found != zone_cache.end()) return &found->second;
  if (!is_letter(id.front()) || !std::ranges::all_of(id, is_zone_id_character) ||
      id.find("//") != std::string_view::npos)
    return nullptr;
  std::error_code ignored;
  if (!is_regular_file(
          std::filesystem::path(get_environment_variable("TZDIR").value_or("/usr/share/zoneinfo")) /
              id,
          ignored))
    return nullptr;
  return &zone_cache.emplace(id, Zone(std::string(id))).first->second;
}

}  // namespace

std::optional<int64_t> parse_offset(std::string_view text) {
  if (text == "Z") return 0;
  const bool is_west = consume_prefix(text, "-");
  if (!is_west && !consume_prefix(text, "+")) return std::nullopt;
  const std::string_view hour_digits = text.substr(0, std::min<size_t>(2, text.find(':')));
  const auto hours = parse_integer<unsigned>(hour_digits);
  text.remove_prefix(hour_digits.size());
  if (text.size() == 3) consume_prefix(text, ":");
  if (text.empty()) text = "00";
  const auto minutes = parse_integer<unsigned>(text);
  if (!hours || !minutes || text.size() != 2 || *hours > 18 || *minutes > 59) return std::nullopt;
  const int64_t seconds = int64_t{*hours} * 3600 + int64_t{*minutes} * 60;
  return is_west ? -seconds : seconds;
}

Zone::Zone(const std::string& name) {
  const std::string configured_name =
      name.empty() ? get_environment_variable("TZ").value_or("") : name;
  std::string_view zone_name = configured_name;
  consume_prefix(zone_name, ":");
  if (zone_name.empty()) {
    zone_ = absl::LocalTimeZone();
  } else if (const auto offset = parse_offset(zone_name)) {
    zone_ = absl::FixedTimeZone(static_cast<int>(*offset));
  } else if (!absl::LoadTimeZone(std::string(zone_name), &zone_)) {
    throw UsageError(
        "unknown time zone '{}' in {}; use a name from the tzdata package, like Asia/Shanghai or "
        "UTC, or an offset like +08:00",
        configured_name, name.empty() ? "$TZ" : "--tz");
  }
}

int64_t Zone::look_up_offset(int64_t instant) {
  // No zone changes its offset and reverts it within two days, so equal offsets at both ends of a
  // step mean that the offset is constant in between.
  constexpr int64_t step = 2 * seconds_per_day;
  const int64_t offset = zone_.At(absl::FromUnixSeconds(instant)).offset;
  const int64_t range_begin =
      zone_.At(absl::FromUnixSeconds(instant - step)).offset == offset ? instant - step : instant;
  const int64_t range_end =
      zone_.At(absl::FromUnixSeconds(instant + step)).offset == offset ? instant + step : instant;
  const bool overlaps_cache =
      offset == cached_offset_ && range_begin <= cached_end_ && range_end >= cached_begin_;
  cached_begin_ = overlaps_cache ? std::min(cached_begin_, range_begin) : range_begin;
  cached_end_ = overlaps_cache ? std::max(cached_end_, range_end) : range_end;
  cached_offset_ = offset;
  return offset;
}

int64_t Zone::to_instant(int64_t local) {
  // The local time can map to an earlier instant only if the offset changed shortly before
  // `candidate`, so the cached range must also cover the preceding day.
  const int64_t candidate = local - cached_offset_;
  if (candidate - seconds_per_day >= cached_begin_ && candidate <= cached_end_) return candidate;
  const int64_t instant = absl::ToUnixSeconds(zone_.At(to_civil_second(local)).pre);
  look_up_offset(instant);
  return instant;
}

int64_t Zone::find_latest_instant(int64_t local, int64_t not_after) const {
  const auto lookup = zone_.At(to_civil_second(local));
  if (lookup.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixSeconds(lookup.trans);
  return absl::ToUnixSeconds(absl::ToUnixSeconds(lookup.post) <= not_after ? lookup.post
                                                                           : lookup.pre);
}

std::optional<int64_t> Zone::to_instant(int64_t local, std::string_view abbreviation) const {
  const Abbreviation* const entry = find_abbreviation(abbreviation);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_current && entry->has_one_offset) return local - entry->offset;
  const auto lookup = zone_.At(to_civil_second(local));
  for (const absl::Time instant : {lookup.pre, lookup.post}) {
    const auto zone_info = zone_.At(instant);
    if (zone_info.zone_abbr == abbreviation) return local - zone_info.offset;
  }
  return std::nullopt;
}

const Zone::Abbreviation* Zone::find_abbreviation(std::string_view word) const {
  constexpr int last_year = 2037;
  for (absl::CivilMonth month(abbreviations_.empty() ? 1980 : last_year + 1);
       month.year() <= last_year; month += 2) {
    const auto zone_info = zone_.At(zone_.At(month).pre);
    auto entry = std::ranges::find(abbreviations_, zone_info.zone_abbr, &Abbreviation::text);
    if (entry == abbreviations_.end())
      entry = abbreviations_.insert(entry, {zone_info.zone_abbr, zone_info.offset});
    entry->has_one_offset &= entry->offset == zone_info.offset;
    entry->is_current = month.year() == last_year;
  }
  const auto match = std::ranges::find(abbreviations_, word, &Abbreviation::text);
  return match == abbreviations_.end() ? nullptr : &*match;
}

bool take_long_zone_name(std::string_view& text) {
  constexpr int max_word_count = 4;
  std::string_view remaining = text;
  if (!text.empty() && !is_ascii(text[0])) {
    return std::ranges::any_of(
        zone_names, [&](const ZoneName& name) { return consume_prefix(text, name.long_name); });
  }
  for (int count = 0; count < max_word_count; ++count) {
    if (remaining.empty() || !is_upper_case(remaining[0])) return false;
    const std::string_view word = take_prefix_while(
        remaining, SIZE_MAX, [](char c) { return is_letter(c) || c == '-' || c == '.'; });
    const std::string_view name(text.begin(), remaining.begin());
    if (consume_prefix(remaining, " Time")) {
      const bool is_zone =
          (count > 0 && (word == "Standard" || word == "Daylight" || word == "Summer")) ||
          name == "Pacific" || name == "Mountain" || name == "Central" || name == "Eastern" ||
          std::ranges::count(zone_names, name, &ZoneName::long_name) > 0;
      if (is_zone) text = remaining;
      return is_zone;
    }
    if (!consume_prefix(remaining, " ")) return false;
  }
  return false;
}

bool is_zone_abbreviation(std::string_view word, const Zone& default_zone) {
  if (word.empty() || !can_end_zone_abbreviation(word.back())) return false;
  return default_zone.has_abbreviation(word) ||
         std::ranges::count(zone_names, word, &ZoneName::abbreviation) > 0 ||
         std::ranges::count(ambiguous_abbreviations, word) > 0;
}

namespace {

std::optional<int64_t> convert_with_exact_name(int64_t local, std::string_view name,
                                               const Zone& default_zone) {
  std::string_view offset = name;
  if ((consume_prefix(offset, "UTC") || consume_prefix(offset, "GMT")) && offset.empty())
    return local;
  if (const auto seconds = parse_offset(offset)) return local - *seconds;
  if (name.size() == 4 && starts_with_signed_number(name)) {
    const auto minutes = parse_integer<int64_t>(name.substr(1));
    if (!minutes || *minutes % 15 != 0 || *minutes > int64_t{14} * 60) return std::nullopt;
    return local - *minutes * (name[0] == '-' ? -60 : 60);
  }
  if (name.find('/') != std::string_view::npos) {
    Zone* const zone = find_zone_by_id(name);
    return zone != nullptr ? std::optional(zone->to_instant(local)) : std::nullopt;
  }
  if (const auto instant = default_zone.to_instant(local, name)) return instant;
  if (name.ends_with(" Time")) name.remove_suffix(std::string_view(" Time").size());
  const auto* const entry = std::ranges::find_if(zone_names, [&](const ZoneName& candidate) {
    return candidate.abbreviation == name || candidate.long_name == name;
  });
  if (entry == zone_names.end()) return std::nullopt;
  return local - int64_t{entry->offset_minutes} * 60;
}

}  // namespace

std::optional<int64_t> to_instant_in_named_zone(int64_t local, std::string_view name,
                                                const Zone& default_zone) {
  if (const auto instant = convert_with_exact_name(local, name, default_zone)) return instant;
  const std::string upper_case_name = to_upper_case(name);
  if (const auto instant = convert_with_exact_name(local, upper_case_name, default_zone))
    return instant;
  for (const auto& [abbreviation, minutes] : ambiguous_offsets) {
    const int64_t instant = local - int64_t{minutes} * 60;
    if (abbreviation == upper_case_name &&
        default_zone.find_latest_instant(local, instant) == instant)
      return instant;
  }
  return std::nullopt;
}

}  // namespace runnel
