#include "common/time/timestamp_parser.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "common/base/text.hpp"
#include "common/time/timestamp_fields.hpp"
#include "common/time/timestamp_tokens.hpp"

namespace runnel {
namespace {

using Style = TimestampParser::Style;

}  // namespace

class TimestampParser::Scanner {
 public:
  Scanner(std::string_view text, Style style, TimestampParser& parser)
      : text_(text), remaining_(text), style_(style), parser_(parser) {}

  ParseResult scan_timestamp() {
    if (!scan_date() || !scan_time_of_day()) return {};
    // After a numeric date and a fraction, as in logcat and glog, a number is a process id.
    const bool accepts_year = !has_year_ && (has_month_name_ || fraction_size_ == 0);
    const TimestampSuffix suffix = scan_timestamp_suffix(
        remaining_,
        {.style = style_, .accepts_year = accepts_year, .has_microseconds = fraction_size_ == 6},
        parser_.zone_);
    remaining_.remove_prefix(suffix.size);
    if (!is_word_end(remaining_, style_)) return {};
    const std::string_view text(text_.begin(), remaining_.begin());
    if (suffix.has_unclear_offset) return {text, TimeResult::make_error(unclear_offset_error)};
    if (!is_order_known_) return {text, TimeResult::make_error(ambiguous_order_error)};
    TimestampFields fields;
    for (size_t i = 0; i < part_count_; ++i)
      fields.set_field(parts_[i].field, {parts_[i].begin, parts_[i].end});
    fields.apply_suffix(suffix);
    const ParseResult result{text, fields.to_epoch_millis(parser_.zone_, parser_.now_),
                             fields.get_trust()};
    if (!suffix.depends_on_context && (suffix.year.empty() || has_month_name_))
      cache_minute(result);
    return result;
  }

 private:
  struct Part {
    TimeField field;
    const char* begin;
    const char* end;
  };

  void cache_minute(const ParseResult& result) {
    if (!result.time || seconds_.empty() ||
        !can_cache_minute(result.time.value, result.trust, parser_.now_))
      return;
    auto& cache = parser_.cached_minute_;
    cache.before_seconds = std::string_view(text_.begin(), seconds_.begin());
    cache.after_seconds = std::string_view(seconds_.end(), remaining_.begin());
    cache.millis = result.time.value - result.time.value % one_minute_millis;
    cache.style = style_;
    cache.accepts_year = !has_year_;
    cache.trust = result.trust;
  }

  bool skip_text(std::string_view text) { return consume_prefix(remaining_, text); }
  bool skip_any_byte(std::string_view bytes) {
    return !take_prefix_while(remaining_, 1, [&](char c) {
              return bytes.find(c) != std::string_view::npos;
            }).empty();
  }

  bool add_part(TimeField field, std::string_view text) {
    parts_.at(part_count_++) = {field, text.begin(), text.end()};
    has_year_ |= field == TimeField::year || field == TimeField::short_year;
    return true;
  }

  bool scan_number(TimeField field, size_t min_digits, size_t max_digits) {
    const std::string_view digits = take_digits(remaining_, max_digits);
    return digits.size() >= min_digits && add_part(field, digits);
  }

  size_t count_leading_digits() const {
    std::string_view remaining = remaining_;
    return take_digits(remaining, 15).size();
  }

  // Scans one of the English `names`, in full or as a prefix of at least three letters.
  [[gnu::flatten]] bool scan_name(TimeField field, std::span<const std::string_view> names) {
    std::string_view remaining = remaining_;
    const std::string_view word = take_prefix_while(remaining, 10, is_letter);
    const auto matches_name = [&](std::string_view candidate) {
      return (word[0] & ~0x20) == candidate[0] &&
             equals_ignoring_case(word, candidate.substr(0, word.size()));
    };
    if (word.size() < 3 || std::ranges::none_of(names, matches_name)) return false;
    remaining_ = remaining;
    return add_part(field, word);
  }

  // A dot after the name is skipped as part of an abbreviation, unless it separates a number.
  bool scan_month_name() {
    if (!scan_name(TimeField::month_name, month_names)) return false;
    if (remaining_.size() > 1 && !is_digit(remaining_[1])) skip_text(".");
    has_month_name_ = true;
    return true;
  }

  bool scan_year() {
    return !has_year_ && starts_with_year(remaining_) && scan_number(TimeField::year, 4, 4);
  }

  // Scans the date and the separator between it and the time of day.
  bool scan_date() {
    if (style_ == Style::iso) return scan_number(TimeField::year, 4, 4) && scan_month_and_day();
    if (style_ == Style::log && remaining_.size() > 1 && is_digit(remaining_[1]) &&
        skip_any_byte("IWEF"))
      return scan_glog_date();
    if (scan_name(TimeField::weekday_name, weekday_names) && !skip_text(", ") && !skip_text(" "))
      return false;
    switch (count_leading_digits()) {
      case 0:
        return scan_month_name_date();
      case 1:
      case 2:
        return scan_number(TimeField::day, 1, 2) && scan_day_or_month_date();
      case 4:
        return scan_number(TimeField::year, 4, 4) &&
               (skip_text(" ") ? scan_month_name_date() : scan_month_and_day());
      case 8:
      case 14:
        is_compact_ =
            style_ == Style::log && (remaining_.starts_with("19") || remaining_.starts_with("20"));
        return is_compact_ && scan_number(TimeField::year, 4, 4) &&
               scan_number(TimeField::month, 2, 2) && scan_number(TimeField::day, 2, 2) &&
               (count_leading_digits() > 0 || skip_date_time_separator());
      default:
        return false;
    }
  }

  bool skip_date_time_separator() {
    return skip_text(" - ") || skip_text(", ") || skip_text("  ") || skip_text("\u00A0") ||
           skip_any_byte("Tt :_-");
  }

  bool scan_glog_date() {
    return (count_leading_digits() == 4 || scan_number(TimeField::year, 4, 4)) &&
           scan_number(TimeField::month, 2, 2) && scan_number(TimeField::day, 2, 2) &&
           skip_text(" ");
  }

  bool scan_month_and_day() {
    if (skip_text("年"))
      return scan_number(TimeField::month, 1, 2) && skip_text("月") &&
             scan_number(TimeField::day, 1, 2) && skip_text("日") &&
             (skip_date_time_separator() || !remaining_.empty());
    const std::string_view separator = remaining_.substr(0, 1);
    return skip_any_byte("-/.:") && (scan_month_name() || scan_number(TimeField::month, 1, 2)) &&
           skip_text(separator) && scan_number(TimeField::day, 1, 2) && skip_date_time_separator();
  }

  bool scan_month_name_date() {
    if (!scan_month_name() || !(skip_text("  ") || skip_text(" "))) return false;
    if (!scan_number(TimeField::day, 1, 2) || !(skip_text(", ") || skip_text(" "))) return false;
    return !scan_year() || skip_date_time_separator();
  }

  bool scan_day_or_month_date() {
    Part& first = parts_[part_count_ - 1];
    if (remaining_.starts_with(". ")) skip_text(".");  // an ordinal, as in "15. Jun 2026"
    const std::string_view separator = remaining_.substr(0, 1);
    if (!skip_any_byte("-/. ")) return false;
    if (scan_month_name()) {
      if (count_leading_digits() > 0 || !skip_text(separator)) return false;
      if (remaining_.find(':') <= 2 && separator == " ") return true;  // no year
      return (count_leading_digits() == 4 ? scan_number(TimeField::year, 4, 4)
                                          : scan_number(TimeField::short_year, 2, 2)) &&
             skip_date_time_separator();
    }
    if (separator == " " || !scan_number(TimeField::month, 1, 2)) return false;
    Part& second = parts_[part_count_ - 1];
    const int64_t first_value = parse_digits({first.begin, first.end});
    const int64_t second_value = parse_digits({second.begin, second.end});
    if (first_value <= 12) std::swap(first.field, second.field);
    is_order_known_ = first_value > 12 || second_value > 12 || first_value == second_value;
    if (!skip_text(separator)) return skip_text(" ");
    if (count_leading_digits() == 4)
      return scan_number(TimeField::year, 4, 4) && skip_date_time_separator();
    // With three two-digit numbers, the year may also be the first.
    is_order_known_ = false;
    if (!scan_number(TimeField::short_year, 2, 2)) return false;
    if (first_value > 12) std::swap(first.field, parts_[part_count_ - 1].field);
    return skip_date_time_separator();
  }

  bool scan_time_of_day() {
    if (remaining_.starts_with("上午") || remaining_.starts_with("下午")) {
      add_part(TimeField::am_pm, take_prefix_while(remaining_, std::string_view("上午").size(),
                                                   [](char) { return true; }));
      skip_text(" ");
    }
    const bool is_12_hour = parts_[part_count_ - 1].field == TimeField::am_pm;
    const bool has_no_separators = is_compact_ && count_leading_digits() == 6;
    if (!scan_number(is_12_hour ? TimeField::hour12 : TimeField::hour, 1, 2) ||
        !(has_no_separators || skip_text(":") || skip_text("时")) ||
        !scan_number(TimeField::minute, 2, 2))
      return false;
    if (has_no_separators || skip_text(":") || skip_text("分")) {
      seconds_ = remaining_;
      if (!scan_number(TimeField::second, 2, 2)) return false;
      if (const auto fraction = take_fraction(remaining_); !fraction.empty()) {
        add_part(TimeField::fraction, fraction);
        fraction_size_ = fraction.size();
      }
      seconds_.remove_suffix(remaining_.size());
    } else if (style_ != Style::log) {
      return false;
    }
    return true;
  }

  std::string_view text_;
  std::string_view remaining_;
  Style style_;
  TimestampParser& parser_;
  std::array<Part, 14> parts_;
  size_t part_count_ = 0;
  size_t fraction_size_ = 0;
  std::string_view seconds_;  // including the fraction
  bool is_compact_ = false;
  bool is_order_known_ = true;
  bool has_year_ = false;
  bool has_month_name_ = false;
};

TimestampParser::ParseResult TimestampParser::scan_text(std::string_view text, Style style) {
  return Scanner(text, style, *this).scan_timestamp();
}

// The fast path, for a timestamp that differs from `cached_minute_` only in its seconds. Returns an
// empty result for any `text` that the Scanner might parse differently.
[[gnu::flatten]] TimestampParser::ParseResult TimestampParser::parse_in_cached_minute(
    std::string_view text) const {
  std::string_view remaining = text;
  if (cached_minute_.before_seconds.empty() ||
      !consume_prefix(remaining, cached_minute_.before_seconds))
    return {};
  const std::string_view seconds = take_digits(remaining, 3);
  if (seconds.size() != 2 || seconds[0] > '5') return {};
  const int64_t millis = cached_minute_.millis + parse_digits(seconds) * 1000 +
                         parse_fraction_millis(take_fraction(remaining));
  const std::string& after = cached_minute_.after_seconds;
  const Style style = cached_minute_.style;
  if (!after.empty() && !consume_prefix(remaining, after)) return {};
  if (!is_word_end(remaining, style)) return {};
  // Other punctuation can change what `after` means, as in "EST-DC01".
  const bool is_after_delimited = after.empty() || remaining.empty() || remaining[0] == ' ' ||
                                  remaining[0] == ']' || remaining[0] == '"';
  if (!is_after_delimited ||
      (style != Style::iso &&
       may_start_suffix(remaining, cached_minute_.trust == TimeTrust::guess))) {
    const std::string_view suffix_text(remaining.begin() - after.size(), remaining.end());
    const SuffixContext context{.style = style, .accepts_year = cached_minute_.accepts_year};
    const TimestampSuffix suffix = scan_timestamp_suffix(suffix_text, context, zone_);
    if (suffix.size != after.size() || suffix.has_unclear_offset) return {};
  }
  return {{text.begin(), remaining.begin()}, {millis}, cached_minute_.trust};
}

}  // namespace runnel
