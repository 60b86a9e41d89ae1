#include "tools/ts-extract/format_inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "common/time/timestamp_tokens.hpp"
#include "tools/ts-extract/time_format.hpp"

namespace runnel::ts_extract {
namespace {

// In order of preference. A tilde stands for each of `date_separators`.
constexpr auto date_layouts = std::to_array<std::string_view>(
    {"yyyy~MM~dd",   "dd.MM.yyyy",     "MM~dd~yyyy",  "dd~MM~yyyy",  "dd.MM.yy",
     "yy~MM~dd",     "MM~dd~yy",       "dd~MM~yy",    "dd~MMM~yyyy", "dd~MMM~yy",
     "MMM~dd~yyyy",  "yyyy~MMM~dd",    "MMM d, yyyy", "d. MMM yyyy", "d 'de' MMM 'de' yyyy",
     "yyyy. MMM d",  "yyyy. M. d",     "d. M. yyyy",  "ddMMMyyyy",   "ddMMMyy",
     "yyyy年M月d日", "yyyy년 M월 d일", "yyyyMMdd",    "yyMMdd",      "MMddyyyy",
     "ddMMyyyy",     "yyyy~DDD",       "MMM~dd",      "dd~MMM",      "d. MMM",
     "MM~dd",        "dd~MM",          "M月d日",      "MMdd"});
constexpr std::string_view date_separators = "-/. _";
constexpr auto time_layouts = std::to_array<std::string_view>(
    {"HH:mm:ss.SSS", "HH:mm:ss,SSS", "HH:mm:ss:SSS", "HH:mm:ss", "HH:mm", "HH.mm.ss.SSS",
     "HH.mm.ss", "HH-mm-ss", "HH_mm_ss", "HHmmss.SSS", "HHmmss", "HH时mm分ss秒", "HH時mm分ss秒",
     "hh:mm:ss.SSS a", "hh:mm:ss a", "hh:mm a", "hh.mm.ss.SSS a"});
constexpr auto whole_layouts = std::to_array<std::string_view>(
    {"yyyyMMddHHmmss", "yyyyMMddHHmmssSSS", "%s", "%s.%N", "%s%3N", "%s%6N", "%s%9N"});

constexpr size_t max_separator_size = 12;
constexpr size_t max_time_size = std::string_view("08:00:00.000000000").size();
constexpr int max_matches_per_layout = 6;

bool is_weekday_name(std::string_view word) {
  return word.size() >= 3 && std::ranges::any_of(weekday_names, [&](std::string_view name) {
           return equals_ignoring_case(word, name.substr(0, word.size()));
         });
}

class FormatInferrer {
 public:
  FormatInferrer(std::string_view text, Zone& zone, int64_t now_millis)
      : text_(text), zone_(zone), now_millis_(now_millis) {}

  InferredFormat infer_best_format() {
    for (const std::string_view layout : whole_layouts) try_pattern(std::string(layout), true);
    for (const std::string_view layout : date_layouts) {
      for (const char separator : date_separators) {
        std::string date_pattern(layout);
        std::ranges::replace(date_pattern, '~', separator);
        if (date_pattern == layout || has_date_separator(separator)) try_date_pattern(date_pattern);
        if (date_pattern == layout) break;
      }
    }
    // Prefers a time of day, then the earliest match, then the longest, then a recent time.
    std::ranges::sort(matches_, {}, [](const Match& match) {
      return std::tuple(!match.has_time_of_day, match.text.begin(), -std::ssize(match.text),
                        !match.is_recent, match.index);
    });
    if (matches_.empty()) return {};
    const Match& best = matches_.front();
    InferredFormat result{{}, best.text, best.has_time_of_day};
    std::set<int64_t> times;
    for (const Match& match : matches_) {
      if (match.text.begin() == best.text.begin() && match.text.size() == best.text.size() &&
          times.insert(match.millis).second)
        result.patterns.push_back(match.pattern);
    }
    return result;
  }

 private:
  struct Match {
    std::string pattern;
    std::string_view text;
    int64_t millis;
    bool has_time_of_day;
    bool is_recent;
    size_t index;  // follows the order of the layouts
  };

  // This and has_time_separator() avoid compiling regexes that cannot match.
  bool has_date_separator(char separator) const {
    return text_.find(separator) != std::string_view::npos;
  }

  // Returns whether the byte between the hour and the minute of `time_layout` occurs near the side
  // of `separator` on which the time is.
  bool has_time_separator(std::string_view time_layout, std::string_view separator,
                          bool is_date_first) const {
    const std::string_view after(separator.end(), text_.end());
    const std::string_view before(text_.begin(), separator.begin());
    const std::string_view near =
        is_date_first ? after.substr(0, 3)
                      : before.substr(before.size() - std::min(before.size(), max_time_size));
    if (time_layout[2] != 'm') return near.find(time_layout[2]) != std::string_view::npos;
    return is_date_first && near.size() == 3
               ? is_digit(near[1]) && is_digit(near[2])
               : near.size() >= 6 && std::ranges::all_of(near.substr(near.size() - 3), is_digit);
  }

  void try_pattern(const std::string& pattern, bool has_time_of_day) {
    if (!tried_patterns_.insert(pattern).second) return;
    TimeFormat format(pattern);
    const auto time = format.find_time(text_, zone_, now_millis_);
    if (!time) return;
    // A match with an unusable zone is kept, so that no later date in the message is suggested.
    const bool is_valid = *time ? time->value >= start_of_1980_millis &&
                                      time->value <= now_millis_ + max_guess_ahead_millis
                                : time->error == TimestampFields::unknown_zone_error ||
                                      time->error == unclear_offset_error;
    // Only a two-digit year is weighed, since it is what makes one order of fields more likely.
    const bool is_recent = pattern.find("yyyy") != std::string::npos ||
                           time->value > now_millis_ - 2 * one_year_millis;
    if (is_valid)
      matches_.push_back(
          {pattern, format.get_match(), time->value, has_time_of_day, is_recent, matches_.size()});
  }

  void try_date_pattern(const std::string& date_pattern) {
    TimeFormat format(date_pattern);
    std::string_view remaining = text_;
    for (int count = 0;
         count < max_matches_per_layout && format.find_time(remaining, zone_, now_millis_);
         ++count) {
      const std::string_view date = format.get_match();
      remaining = {date.end(), text_.end()};
      const char* const next_digit = std::find_if(date.end(), text_.end(), is_digit);
      if (next_digit != text_.end()) try_time_layouts(date_pattern, {date.end(), next_digit}, true);
      const size_t previous_digit =
          std::string_view(text_.begin(), date.begin()).find_last_of("0123456789");
      if (previous_digit != std::string_view::npos)
        try_time_layouts(date_pattern, {text_.begin() + previous_digit + 1, date.begin()}, false);
      if (date_pattern.find("yyyy") != std::string::npos &&
          date_pattern.find('D') == std::string::npos &&
          date_pattern.find(' ') == std::string::npos)
        try_pattern(date_pattern, false);
    }
  }

  void try_time_layouts(const std::string& date_pattern, std::string_view separator,
                        bool is_date_first) {
    if (separator.empty() || separator.size() > max_separator_size) return;
    bool has_am_pm = false;
    const auto separator_pattern = convert_separator(separator, has_am_pm);
    if (!separator_pattern) return;
    for (const std::string_view layout : time_layouts) {
      if ((has_am_pm && layout.ends_with('a')) ||
          !has_time_separator(layout, separator, is_date_first))
        continue;
      std::string time_pattern(layout);
      if (has_am_pm) time_pattern.replace(0, 2, "hh");
      try_pattern(fmt::format("{}{}{}", is_date_first ? date_pattern : time_pattern,
                              *separator_pattern, is_date_first ? time_pattern : date_pattern),
                  true);
    }
  }

  // Returns nullopt if `text` has a word that is no part of a time, or a byte that is special
  // between a shell's quotes.
  std::optional<std::string> convert_separator(std::string_view text, bool& has_am_pm) const {
    std::string pattern;
    while (!text.empty()) {
      const std::string_view am_pm = take_am_pm(text);
      const std::string_view word =
          take_prefix_while(text, am_pm.empty() ? SIZE_MAX : 0, is_letter);
      if (!am_pm.empty()) {
        pattern += "a";
        has_am_pm = true;
      } else if (word == "T" || word == "at" || word == "um") {
        pattern.append("'").append(word).append("'");
      } else if (is_weekday_name(word)) {
        pattern += "EEE";
      } else if (is_zone_abbreviation(word, zone_)) {
        pattern += "z";
      } else if (word.empty() &&
                 std::string_view(" \t,;:|/_-.@[]()").find(text[0]) != std::string_view::npos) {
        const char byte = text[0] == '\t' ? ' ' : text[0];
        if (byte != ' ' || !pattern.ends_with(' ')) pattern += byte;
        text.remove_prefix(1);
      } else {
        return std::nullopt;
      }
    }
    return pattern;
  }

  std::string_view text_;
  Zone& zone_;
  int64_t now_millis_;
  std::set<std::string> tried_patterns_;
  std::vector<Match> matches_;
};

}  // namespace

InferredFormat infer_format(std::string_view text, Zone& zone, int64_t now_millis) {
  return FormatInferrer(text, zone, now_millis).infer_best_format();
}

}  // namespace runnel::ts_extract
