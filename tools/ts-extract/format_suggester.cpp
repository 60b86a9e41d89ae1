#include "tools/ts-extract/format_suggester.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/log/log.hpp"
#include "tools/ts-extract/escape_sequences.hpp"
#include "tools/ts-extract/format_inference.hpp"

namespace runnel::ts_extract {
namespace {

// Several samples are kept, because the first lines of a file are often a title or column names.
constexpr size_t max_sample_count = 8;
constexpr size_t max_sample_size = 64 * kibibyte;

EventTime extract_from_body(std::string_view body, const ExtractorOptions& options) {
  Record record;
  record.set_body(body);
  return Extractor(options).extract_time(record);
}

std::string format_pattern_flag(const std::string& pattern) {
  return fmt::format("--format {0}{1}{0}", pattern.find('\'') == std::string::npos ? '\'' : '"',
                     pattern);
}

std::string describe_patterns(const std::vector<std::string>& patterns) {
  std::string advice = format_pattern_flag(patterns.front()) + " would match";
  for (const std::string& pattern : std::span(patterns).subspan(1)) {
    const std::string_view first_field = pattern.starts_with('d')   ? "the day is first"
                                         : pattern.starts_with('M') ? "the month is first"
                                         : pattern.starts_with('y') ? "the year is first"
                                                                    : "the order differs";
    advice += fmt::format(", or if {}, {}", first_field, format_pattern_flag(pattern));
  }
  return advice;
}

// Returns `time`, a part of `text`, with the text before it if that is a few letters.
std::string make_excerpt(std::string_view text, std::string_view time) {
  constexpr size_t max_context_size = 8;
  const std::string_view before(text.begin(), time.begin());
  const bool is_short =
      before.size() <= max_context_size &&
      std::ranges::all_of(before, [](char c) { return is_letter(c) || c == ' '; });
  return fmt::format("{}{}{}", is_short ? before : "...", time,
                     time.end() == text.end() ? "" : "...");
}

// `options` have no locator and no format.
Suggestion suggest_format(std::string_view raw_text, ExtractorOptions options) {
  std::string stripped_text;
  strip_escape_sequences(raw_text, stripped_text);
  Zone zone(options.zone);
  const int64_t now_millis = Extractor(options).get_current_time();
  const std::string given_locale = options.locale.value_or("en");
  std::vector<std::string_view> locales{given_locale};
  if (!options.locale)
    std::ranges::copy(MonthTranslator::list_languages(), std::back_inserter(locales));
  Suggestion best_suggestion;
  int best_score = 0;
  for (const std::string_view locale : locales) {
    MonthTranslator translator(locale);
    const std::string_view text = translator.translate_text(stripped_text);
    if (locale != given_locale && equals_ignoring_case(text, stripped_text)) continue;
    const InferredFormat format = infer_format(text, zone, now_millis);
    if (format.patterns.empty()) continue;
    options.locale = locale;
    options.formats = {format.patterns.front()};
    // A translated month is not quoted, since the input does not contain it.
    Suggestion suggestion{.excerpt =
                              text == stripped_text ? make_excerpt(text, format.matched_text) : ""};
    if (const EventTime time = extract_from_body(raw_text, options); !time) {
      suggestion.advice = time.error;
    } else {
      suggestion.advice = (locale == given_locale ? "" : fmt::format("--locale {} ", locale)) +
                          describe_patterns(format.patterns);
    }
    // Without its month's name, a format may match the other numbers of the time, and misread them.
    const bool has_month_name = format.patterns.front().find("MMM") != std::string::npos;
    const int score = 1 + (format.has_time_of_day ? 2 : 0) + (has_month_name ? 1 : 0);
    if (score > best_score) std::tie(best_score, best_suggestion) = std::pair(score, suggestion);
    if (format.has_time_of_day && has_month_name) break;
  }
  return best_suggestion;
}

}  // namespace

Suggestion suggest_options(std::string_view body, const ExtractorOptions& options,
                           std::string_view selected_text) {
  if (std::ranges::count(body, '\0') > std::ssize(body) / 3)
    return {"the input looks like UTF-16; put iconv -f UTF-16 -t UTF-8 before ts-extract"};
  const ExtractorOptions base_options{.zone = options.zone,
                                      .locale = options.locale,
                                      .now = options.now,
                                      .not_before = options.not_before,
                                      .not_after = options.not_after};
  if (!selected_text.empty()) {
    Suggestion suggestion = suggest_format(selected_text, base_options);
    if (!suggestion.advice.empty()) return suggestion;
  }
  if ((options.has_locator() || !options.formats.empty()) && extract_from_body(body, base_options))
    return {"the time is detected without --json, --regex, --header and --format"};
  Suggestion suggestion = suggest_format(body, base_options);
  if (options.has_locator() && !suggestion.advice.empty())
    suggestion.advice.insert(0, "without --json, --regex and --header, ");
  return suggestion;
}

void FormatSuggester::record_miss(const Record& record) {
  ++miss_count_;
  if (samples_.size() == max_sample_count) return;
  const std::string_view selected_text =
      options_.has_locator() ? extractor_.select_text(record).value : "";
  samples_.push_back({std::string(record.get_body().substr(0, max_sample_size)),
                      std::string(selected_text.substr(0, max_sample_size))});
}

void FormatSuggester::log_suggestion() {
  if (miss_count_ <= record_count_ / 2 || std::exchange(has_logged_, true)) return;
  std::string message =
      fmt::format("no time found in {} of {}", miss_count_, format_count(record_count_, "record"));
  for (const auto& [body, selected_text] : samples_) {
    const auto [advice, excerpt] = suggest_options(body, options_, selected_text);
    if (advice.empty()) continue;
    if (!excerpt.empty()) message += fmt::format(", such as \"{}\"", excerpt);
    message += "; " + advice;
    if (options_.formats.empty() && miss_count_ < record_count_ &&
        advice.find("would match") != std::string::npos)
      message += "; put --format auto before it for the other records";
    break;
  }
  log::warning("{}", message);
}

}  // namespace runnel::ts_extract
