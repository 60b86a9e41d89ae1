#include "tools/ts-extract/time_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/base/text.hpp"
#include "common/time/calendar.hpp"
#include "common/time/timestamp_tokens.hpp"
#include "tools/ts-extract/escape_sequences.hpp"
#include "tools/ts-extract/stated_context.hpp"

namespace runnel::ts_extract {
namespace {

constexpr std::string_view offset_regex = R"([-+]\d\d(?::?\d\d)?)";

bool is_number(const Token& token) { return token.width > 0; }

// Accepts "-0700" and "-07:00", but not "-07".
bool starts_with_long_offset(std::string_view text) {
  const size_t size = text.size();
  return take_offset(text) && size - text.size() > 3;
}

// Writes each byte as \xNN. The regex then stays ASCII and matches bytes, so the text around the
// timestamp may be in any charset.
std::string escape_bytes(std::string_view text) {
  std::string regex;
  for (const char byte : text) regex += fmt::format("\\x{:02x}", byte & 0xFF);
  return regex;
}

std::string build_alternation(std::span<const std::string_view> texts) {
  std::string choices;
  for (const std::string_view text : texts)
    choices.append(choices.empty() ? "" : "|").append(escape_bytes(text));
  return fmt::format("(?:{})", choices);
}

std::string build_alternation(std::initializer_list<std::string_view> texts) {
  return build_alternation(std::span(texts));
}

std::string build_names_regex(std::span<const std::string_view> names) {
  std::string choices;
  for (const std::string_view name : names) {
    choices += fmt::format("{}{}(?:{}{})?", choices.empty() ? "" : "|", name.substr(0, 3),
                           name.substr(3), name == "September" ? "|t" : "");
  }
  return fmt::format("(?i:{})", choices);
}

std::string build_literal_regex(std::string_view text) {
  std::string regex;
  while (!text.empty()) {
    if (consume_prefix(text, " ")) {
      while (consume_prefix(text, " ")) {
      }
      // A tab counts as a space, and the next field may be padded with further spaces.
      regex += R"([ \t] {0,7})";
    } else {
      regex += escape_bytes(text.substr(0, 1));
      text.remove_prefix(1);
    }
  }
  return regex;
}

std::string build_zone_regex() {
  constexpr std::string_view id = R"([A-Z][A-Za-z]+(?:/[A-Z][\w+-]*){1,2})";
  constexpr std::string_view long_name = R"((?:[A-Z][A-Za-z-]+ ){1,4}Time\b)";
  return fmt::format(
      R"((?:UTC|GMT)[-+]\d\d?(?::\d\d)?(?!\d)|(?:UTC|GMT)?{}|{}|(?:[A-Z]{{2,5}}\b|Z)(?![-+]\d)|{}|{})",
      offset_regex, id, long_name, build_alternation({"中国标准时间", "北京时间", "协调世界时"}));
}

// A number that is adjacent to another has a fixed width. Any other may omit its leading zeros.
std::string build_field_regex(const Token& token, bool follows_number, bool precedes_number,
                              bool accepts_any_weekday) {
  switch (token.field) {
    case TimeField::month_name:
      return fmt::format(R"({}|\d\d?{}|{})", build_names_regex(month_names),
                         build_alternation({"月", "월"}), build_alternation(chinese_month_names));
    case TimeField::weekday_name:
      return fmt::format(
          "{}|{}(?:{}|{}){}", build_names_regex(weekday_names), build_alternation({"星期", "周"}),
          build_alternation(chinese_weekdays), escape_bytes("天"),
          accepts_any_weekday ? R"(|[A-Za-z\x80-\xff][-A-Za-z\x80-\xff]{1,24}\.?)" : "");
    case TimeField::am_pm:
      return R"([AaPp](?:[Mm]|\.[Mm]\.)|)" + build_alternation(am_pm_words);
    case TimeField::era:
      return "AD|CE|Anno Domini|" + escape_bytes("公元");
    case TimeField::zone:
      return build_zone_regex();
    case TimeField::fraction:
      if (!precedes_number) return R"(\d{1,18})";
      break;
    case TimeField::year:
    case TimeField::short_year:
    case TimeField::epoch:
      break;
    default:
      if (!follows_number && !precedes_number) return fmt::format(R"(\d{{1,{}}})", token.width);
  }
  return fmt::format(R"(\d{{{}}})", token.width);
}

}  // namespace

TimeFormat::TimeFormat(std::string_view pattern, bool has_locale)
    : TimeFormat(compile_tokens(parse_pattern(pattern), has_locale)) {}

TimeFormat::Layout TimeFormat::compile_tokens(const std::vector<Token>& tokens, bool has_locale) {
  const auto has_field = [&](auto... fields) {
    return (std::ranges::count(tokens, fields, &Token::field) + ...) > 0;
  };
  const auto has_literal_byte = [&](char byte) {
    return std::ranges::any_of(
        tokens, [&](const Token& token) { return token.text.find(byte) != std::string::npos; });
  };
  Layout compiled{.has_year = has_field(TimeField::year, TimeField::short_year),
                  .has_hour = has_field(TimeField::hour, TimeField::hour_from_1, TimeField::hour12),
                  .has_escape_byte = has_literal_byte(escape_byte),
                  .is_like_file_name = !has_literal_byte(':') && !has_literal_byte('T') &&
                                       !has_field(TimeField::fraction)};
  const bool accepts_any_weekday = has_locale && !has_field(TimeField::week);
  if (is_number(tokens.front())) compiled.regex = R"((?<!\d))";
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    const bool follows_number = i > 0 && is_number(tokens[i - 1]);
    const bool precedes_number = i + 1 < tokens.size() && is_number(tokens[i + 1]);
    std::string_view literal = token.text;
    if (token.field != TimeField::literal) {
      compiled.regex += fmt::format(
          "({})", build_field_regex(token, follows_number, precedes_number, accepts_any_weekday));
      // Many locales end an abbreviation with a dot.
      if (token.field == TimeField::month_name) compiled.regex += R"(\.?)";
      compiled.groups.push_back(token.field);
    } else if (follows_number && consume_prefix(literal, "Z")) {
      // Patterns often quote the Z of ISO 8601 as a literal, but it still means UTC.
      compiled.regex += "(Z)";
      compiled.groups.push_back(TimeField::zone);
    }
    // Since Java 20, the space before AM and PM is U+202F, a narrow no-break space.
    const bool precedes_am_pm =
        i + 1 < tokens.size() && tokens[i + 1].field == TimeField::am_pm && literal == " ";
    compiled.regex +=
        precedes_am_pm ? build_alternation({" ", "\u202F"}) : build_literal_regex(literal);
  }
  if (is_number(tokens.back())) compiled.regex += R"((?!\d))";
  const auto last_field =
      std::ranges::find_if(compiled.groups.rbegin(), compiled.groups.rend(),
                           [](TimeField field) { return field != TimeField::fraction; });
  if (*last_field == TimeField::second && has_field(TimeField::minute) &&
      !has_field(TimeField::zone, TimeField::epoch))
    compiled.seconds_group = compiled.groups.rend() - last_field;
  return compiled;
}

TimeFormat TimeFormat::make_iso8601() {
  return TimeFormat(
      Layout{fmt::format(R"(^(\d{{4}})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)"
                         R"((?: ?(Z|UTC|{}))?)?$)",
                         offset_regex),
             {TimeField::year, TimeField::month, TimeField::day, TimeField::hour, TimeField::minute,
              TimeField::second, TimeField::fraction, TimeField::zone}});
}

// `after` follows the format's last field. Skips the finer fields that the format omits.
std::string_view TimeFormat::skip_unread_fields(std::string_view after) const {
  const TimeField last_field = layout_.groups.back();
  if (last_field == TimeField::hour || last_field == TimeField::minute) {
    while (starts_with_seconds(after)) after.remove_prefix(std::string_view(":00").size());
  }
  if (last_field == TimeField::hour || last_field == TimeField::minute ||
      last_field == TimeField::second)
    take_fraction(after);
  return after;
}

// Adds to `fields` what the text `before` and `after` them states. Returns an error, if any.
std::string_view TimeFormat::apply_adjacent_text(std::string_view before, std::string_view after,
                                                 const Zone& zone, TimestampFields& fields) const {
  const TimeField last_field = layout_.groups.back();
  const bool ends_with_date = last_field == TimeField::day || last_field == TimeField::month ||
                              last_field == TimeField::month_name;
  const bool is_process_id_possible =  // as in logcat and glog
      after.begin() != regex_.get_group(layout_.groups.size()).end() ||
      last_field == TimeField::fraction;
  const bool accepts_year =
      !fields.has_year() &&
      (!is_process_id_possible || std::ranges::count(layout_.groups, TimeField::month_name) > 0);
  if (accepts_year && ends_with_date && after.find_first_of("-/.") == 0 &&
      starts_with_year(after.substr(1)))
    after.remove_prefix(1);
  const bool is_counter =
      layout_.is_like_file_name && after.starts_with('-') && !starts_with_long_offset(after);
  TimestampSuffix suffix;
  if (!is_counter) {
    suffix = scan_timestamp_suffix(
        after,
        {.accepts_year = accepts_year,
         .has_microseconds = last_field == TimeField::fraction &&
                             regex_.get_group(layout_.groups.size()).size() == 6,
         .zone = fields.get_zone()},
        zone);
  }
  if (!layout_.has_hour) suffix = {.year = suffix.year};
  if (suffix.has_unclear_offset) return unclear_offset_error;
  if (layout_.has_hour && suffix.zone.empty()) suffix.zone = find_preceding_offset(before);
  if (!fields.has_year() && suffix.year.empty()) {
    suffix.year = find_preceding_year(before);
    if (suffix.year.empty() && states_year(before)) return year_apart_error;
  }
  fields.apply_suffix(suffix);
  return {};
}

[[gnu::noinline, gnu::flatten]] std::optional<EventTime> TimeFormat::find_time(
    std::string_view text, Zone& zone, int64_t now_millis) {
  if (regex_.find_match(text) != Regex::Result::match) return std::nullopt;
  const size_t group_count = layout_.groups.size();
  const std::string_view before(text.data(), regex_.get_match_begin());
  const std::string_view last_group = regex_.get_group(group_count);
  const std::string_view after =
      last_group.empty() ? "" : skip_unread_fields({last_group.end(), text.end()});
  std::string_view before_seconds;
  if (layout_.seconds_group != 0 && !may_start_suffix(after, !layout_.has_year) &&
      find_preceding_offset(before).empty() && (layout_.has_year || !states_year(before))) {
    const std::string_view seconds = regex_.get_group(layout_.seconds_group);
    before_seconds = {before.end(), seconds.begin()};
    if (before_seconds == cached_minute_.before_seconds && parse_digits(seconds) < 60 &&
        (layout_.has_year || now_millis == cached_minute_.now_millis)) {
      const int64_t fraction =
          layout_.seconds_group < group_count ? parse_fraction_millis(last_group) : 0;
      return EventTime{.value = cached_minute_.millis + parse_digits(seconds) * 1000 + fraction,
                       .trust = layout_.has_year ? TimeTrust::year : TimeTrust::guess};
    }
  }
  return convert_match(before, after, before_seconds, zone, now_millis);
}

// `before_seconds` is empty unless the match has nothing beside it, and its minute can be cached.
[[gnu::noinline]] EventTime TimeFormat::convert_match(std::string_view before,
                                                      std::string_view after,
                                                      std::string_view before_seconds, Zone& zone,
                                                      int64_t now_millis) {
  TimestampFields fields;
  for (size_t i = 0; i < layout_.groups.size(); ++i)
    fields.set_field(layout_.groups[i], regex_.get_group(i + 1));
  const bool is_whole = !before_seconds.empty() || (fields.has_year() && !layout_.has_hour);
  if (!is_whole) {
    const std::string_view error = apply_adjacent_text(before, after, zone, fields);
    if (!error.empty()) return EventTime::make_error(error);
  }
  const auto time =
      EventTime::from_result(fields.to_epoch_millis(zone, now_millis), fields.get_trust());
  if (!before_seconds.empty() && time && can_cache_minute(time.value, time.trust, now_millis)) {
    cached_minute_.now_millis = now_millis;
    cached_minute_.before_seconds = before_seconds;
    cached_minute_.millis = time.value - time.value % one_minute_millis;
  }
  return time;
}

}  // namespace runnel::ts_extract
