#include "tools/ts-extract/extractor.hpp"

#include <fmt/ranges.h>

#include <ctime>

#include "common/base/text.hpp"
#include "common/time/calendar.hpp"
#include "tools/ts-extract/escape_sequences.hpp"
#include "tools/ts-extract/prefix_timestamp.hpp"
#include "tools/ts-extract/stated_context.hpp"
#include "tools/ts-extract/time_selector.hpp"

namespace runnel::ts_extract {
namespace {

constexpr std::string_view no_format_match_error = "no time in the given format";
constexpr std::string_view no_common_format_error =
    "the time is neither an epoch number nor in a common format; give --format";
constexpr std::string_view concatenated_json_error =
    "the time is ambiguous, because the body has several JSON objects; write one per line";

}  // namespace

Extractor::Extractor(const ExtractorOptions& options)
    : has_locator_(options.has_locator()),
      path_locators_(options.json_paths.begin(), options.json_paths.end()),
      header_(options.header),
      absent_error_(header_
                        ? fmt::format("no header '{}'", *header_)
                        : fmt::format("no field '{}'", fmt::join(options.json_paths, "' or '"))),
      month_translator_(options.locale),
      zone_(options.zone),
      timestamp_parser_(options.zone),
      unit_(options.unit) {
  timestamp_parser_.set_current_time(get_epoch_millis());
  if (options.now) now_ = parse_time_option("--now", *options.now);
  if (now_) timestamp_parser_.set_current_time(*now_);
  bounds_ = TimeBounds(options.not_before, options.not_after, get_current_time(),
                       [this](std::string_view flag, const std::string& text) {
                         return parse_time_option(flag, text);
                       });
  const int locator_count =
      (path_locators_.empty() ? 0 : 1) + (options.regex ? 1 : 0) + (header_ ? 1 : 0);
  if (locator_count > 1) throw UsageError("--json, --regex and --header are mutually exclusive");
  if (options.regex) regex_.emplace(*options.regex);
  for (const std::string& format : options.formats) {
    formats_.emplace_back();
    if (format != auto_format) formats_.back().emplace(format, options.locale.has_value());
  }
}

int64_t Extractor::parse_time_option(std::string_view flag, const std::string& text) {
  const EventTime time = parse_entire_text(text, EpochUnit::by_magnitude);
  if (time && is_calendar_time(time.value)) return time.value;
  throw UsageError(
      "{}: '{}' is not a time; write 2026-06-15, 2026-06-15T08:00:00Z or an epoch number{}", flag,
      text, flag == "--now" ? "" : ", or a duration from now such as 7d");
}

[[gnu::noinline]] TextResult Extractor::select_text(const Record& record) {
  if (!has_locator_) return {record.get_body()};
  if (regex_) {
    const Regex::Result result = regex_->find_match(record.get_body());
    if (result == Regex::Result::match)
      return {regex_->get_group(regex_->get_group_count() > 0 ? 1 : 0)};
    return TextResult::make_error(result == Regex::Result::no_match
                                      ? "no match for --regex"
                                      : "--regex exceeded the PCRE2 match limit on this body");
  }
  if (const auto value = header_ ? record.find_header(*header_) : std::nullopt) return {*value};
  for (JsonPathLocator& locator : path_locators_) {
    if (const auto text = locator.find_time_text(record.get_body())) return *text;
  }
  return TextResult::make_error(absent_error_);
}

std::string_view Extractor::normalize_text(std::string_view text) {
  if (text.find(escape_byte) != std::string_view::npos) [[unlikely]] {
    strip_escape_sequences(text, stripped_text_);
    text = stripped_text_;
  }
  return month_translator_ ? month_translator_->translate_text(text) : text;
}

EventTime Extractor::parse_entire_text(std::string_view text, EpochUnit unit,
                                       bool needs_time_of_day) {
  if (const auto millis = parse_epoch(trim_whitespace(text), unit)) return {*millis};
  return parse_entire_timestamp(text, needs_time_of_day);
}

[[gnu::noinline]] EventTime Extractor::parse_entire_timestamp(std::string_view text,
                                                              bool needs_time_of_day) {
  text = trim_whitespace(normalize_text(text));
  const auto result = timestamp_parser_.parse_timestamp(text, TimestampStyle::log);
  if (!text.empty() && result.text.size() == text.size()) return EventTime::from_result(result);
  if (const auto time = needs_time_of_day ? std::nullopt : iso8601_.find_time(text, zone_, 0))
    return *time;
  return EventTime::make_error(no_common_format_error);
}

// Returns nullopt if `body` has none of the default keys.
[[gnu::noinline, gnu::flatten]] std::optional<EventTime> Extractor::detect_json_time(
    std::string_view body) {
  const auto candidates = default_key_locator_.find_candidates(body);
  if (!candidates.empty() && default_key_locator_.has_trailing_json())
    return EventTime::make_error(concatenated_json_error);
  if (candidates.size() == 1 && candidates[0].zone.empty() &&
      !is_short_integer(candidates[0].text)) {
    const EventTime time = parse_entire_text(candidates[0].text, unit_, true);
    if (time.value >= min_ten_digit_millis) return check_time_range(time);
  }
  TimeSelector selector;
  for (const auto& [rank, key, text, zone] : candidates) {
    EventTime time = parse_entire_text(text, unit_, true);
    if (time && time.trust != TimeTrust::offset && !zone.empty())
      time = parse_in_stated_zone(trim_whitespace(normalize_text(text)), zone, timestamp_parser_);
    const bool may_be_duration =
        unit_ == EpochUnit::by_magnitude &&
        (is_short_integer(text) || (time.value < min_ten_digit_millis && parse_epoch(text, unit_)));
    selector.add_candidate(rank, check_time_range(time), may_be_duration);
    if (selector.is_decided()) break;
  }
  return selector.get_result();
}

[[gnu::noinline, gnu::flatten]] EventTime Extractor::detect_time(std::string_view body) {
  if (has_json_object_braces(body)) {
    return detect_json_time(body).value_or(
        EventTime::make_error("no time under a default JSON key; name it with --json"));
  }
  const EventTime time = check_time_range(
      find_prefix_timestamp(normalize_text(strip_bom(body)), timestamp_parser_, unit_));
  const bool is_guess = time && time.trust == TimeTrust::guess;
  if ((!is_guess && time.error != no_prefix_timestamp_error) ||
      !trim_whitespace(body).ends_with('}'))
    return time;
  const EventTime json_time = detect_json_time(body).value_or(time);
  return !is_guess || (json_time && json_time.trust > time.trust &&
                       is_same_clock_reading(json_time, time))
             ? json_time
             : time;
}

[[gnu::noinline]] bool Extractor::may_be_leading_count(std::string_view body,
                                                       const EventTime& time) const {
  const std::string_view word = take_epoch_word(body);
  return uses_detection() && is_short_integer(word) && parse_epoch(word, unit_) == time.value;
}

[[gnu::noinline]] bool Extractor::may_be_message_date(std::string_view body,
                                                      const EventTime& time) {
  return uses_detection() &&
         has_word_before_timestamp(normalize_text(strip_bom(body)), timestamp_parser_, unit_) &&
         detect_time(body).value == time.value;
}

bool Extractor::uses_detection() const {
  return !has_locator_ &&
         (formats_.empty() ||
          std::ranges::any_of(formats_, [](const auto& format) { return !format; }));
}

EventTime Extractor::parse_common_formats(std::string_view text) {
  return has_locator_ ? check_time_range(parse_entire_text(text, unit_)) : detect_time(text);
}

// Tries each format in order. The error is that of the first format that matched.
EventTime Extractor::parse_selected_text(std::string_view text) {
  if (formats_.empty()) return parse_common_formats(text);
  std::string_view error;
  for (std::optional<TimeFormat>& format : formats_) {
    const std::optional<EventTime> match =
        format ? format->find_time(format->has_escape_byte() ? text : normalize_text(text), zone_,
                                   get_current_time())
               : parse_common_formats(text);
    if (!match) continue;
    const EventTime time = check_time_range(*match);
    if (time) return time;
    if (error.empty() || error == no_prefix_timestamp_error || error == no_common_format_error)
      error = time.error;
  }
  return EventTime::make_error(error.empty() ? no_format_match_error : error);
}

// Returns nullopt unless `text` is the value of a default key that has a zone key beside it.
[[gnu::noinline]] std::optional<EventTime> Extractor::parse_with_zone_key(std::string_view body,
                                                                          std::string_view text) {
  for (const auto& candidate : default_key_locator_.find_candidates(body)) {
    if (candidate.text != text || candidate.zone.empty()) continue;
    const std::string zoned_text = fmt::format("{} {}", text, candidate.zone);
    const EventTime time = parse_selected_text(zoned_text);
    return time && time.trust == TimeTrust::offset
               ? time
               : EventTime::make_error(TimestampFields::unknown_zone_error);
  }
  return std::nullopt;
}

// Tries each --json in order. The error is that of the first field that is present.
EventTime Extractor::extract_from_json_paths(std::string_view body) {
  std::string_view error;
  for (JsonPathLocator& locator : path_locators_) {
    const std::optional<TextResult> text = locator.find_time_text(body);
    if (!text) continue;
    EventTime time = *text ? parse_selected_text(text->value) : EventTime::make_error(text->error);
    if (time && time.trust != TimeTrust::offset && locator.may_have_zone_key())
      time = parse_with_zone_key(body, text->value).value_or(time);
    if (time) return time;
    if (error.empty()) error = time.error;
  }
  return EventTime::make_error(error.empty() ? absent_error_ : error);
}

[[gnu::flatten]] EventTime Extractor::extract_time(const Record& record) {
  // time() is the cheapest clock, and a resolution of one second is sufficient.
  if (!now_) timestamp_parser_.set_current_time(std::time(nullptr) * 1000);
  if (!has_locator_) return parse_selected_text(record.get_body());
  if (!path_locators_.empty()) return extract_from_json_paths(record.get_body());
  const TextResult text = select_text(record);
  return text ? parse_selected_text(text.value) : EventTime::make_error(text.error);
}

}  // namespace runnel::ts_extract
