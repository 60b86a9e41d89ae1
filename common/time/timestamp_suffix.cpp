#include "common/time/timestamp_suffix.hpp"

#include "common/time/suffix_tokens.hpp"
#include "common/time/timestamp_tokens.hpp"

namespace runnel {
namespace {

class SuffixScanner {
 public:
  SuffixScanner(std::string_view text, const SuffixContext& context, const Zone& default_zone)
      : text_(text), remaining_(text), context_(context), default_zone_(default_zone) {
    suffix_.zone = context.zone;
  }

  TimestampSuffix scan_suffix() {
    constexpr int max_part_count = 5;  // as in " PM +0800 CST (Asia/Shanghai) 2026"
    scan_attached_zone();
    for (int count = 0; count < max_part_count && context_.style != TimestampStyle::iso &&
                        !suffix_.has_unclear_offset && may_start_suffix(remaining_, accepts_year());
         ++count) {
      const std::string_view before = remaining_;
      if (scan_part()) continue;
      remaining_ = before;
      break;
    }
    suffix_.size = text_.size() - remaining_.size();
    return suffix_;
  }

 private:
  bool is_log_style() const { return context_.style == TimestampStyle::log; }
  bool accepts_year() const { return context_.accepts_year && suffix_.year.empty(); }
  bool skip_text(std::string_view text) { return consume_prefix(remaining_, text); }

  // Consumes and returns the text up to `after`.
  std::string_view take_until(std::string_view after) {
    const std::string_view word(remaining_.begin(), after.begin());
    remaining_ = after;
    return word;
  }

  // A stricter is_word_end() for a word like "PM" or "EST", which may also start a host name.
  bool is_name_end(std::string_view after) const {
    const bool is_joined = after.size() > 1 &&
                           (after[0] == '-' || after[0] == '.' || after[0] == '_') &&
                           (is_letter(after[1]) || is_digit(after[1]));
    return !is_joined && is_word_end(after, context_.style);
  }

  // Consumes the signed number at the start of `remaining_`, and reports it.
  bool reject_offset() {
    remaining_.remove_prefix(1);
    take_digits(remaining_, SIZE_MAX);
    if (remaining_.size() > 1 && is_digit(remaining_[1]) && skip_text(":"))
      take_digits(remaining_, SIZE_MAX);
    suffix_.has_unclear_offset = true;
    return true;
  }

  // An offset takes precedence over a zone name, and must equal an earlier offset.
  bool set_offset(std::string_view offset) {
    const auto earlier_offset = suffix_.zone == "z" ? 0 : parse_offset(suffix_.zone);
    suffix_.has_unclear_offset |= earlier_offset && earlier_offset != parse_offset(offset);
    suffix_.zone = offset;
    return true;
  }

  bool set_zone_name(std::string_view name) {
    if (suffix_.zone.empty()) suffix_.zone = name;
    return true;
  }

  void scan_attached_zone() {
    std::string_view after = remaining_;
    if ((consume_prefix(after, "Z") || consume_prefix(after, "z")) &&
        (after.empty() || !is_letter(after[0])))
      set_zone_name(take_until(after));
    if (!starts_with_signed_number(remaining_)) return;
    after = remaining_;
    // In "08:00:00-09:00:00", the second number is a time of day.
    if (take_offset(after) && !starts_with_seconds(after)) {
      set_offset(take_until(after));
      return;
    }
    // Db2 and WMI write the offset as three digits of minutes, after six of a fraction.
    after = remaining_.substr(1);
    const std::string_view digits = take_digits(after, 5);
    if (digits.size() == 5 && remaining_[0] == '-') return;  // a dash, and then an id
    suffix_.depends_on_context = true;
    if (context_.has_microseconds && suffix_.zone.empty() && digits.size() == 3) {
      suffix_.zone = take_until(after);
    } else {
      reject_offset();
    }
  }

  bool scan_part() {
    if (is_field_closer(remaining_[0]))
      return is_log_style() && suffix_.zone.empty() && scan_next_field();
    if (is_field_separator(remaining_[0]) && !remaining_.starts_with(", "))
      return is_log_style() && scan_next_field();
    const bool has_comma = skip_text(",");
    const size_t space_count =
        skip_text("\u202F") || skip_text("\u00A0")
            ? 1
            : take_prefix_while(remaining_, SIZE_MAX, [](char c) { return c == ' '; }).size();
    if (has_comma && !is_log_style()) return false;
    if (starts_with_signed_number(remaining_)) return scan_offset(has_comma);
    // Some locales write the minus sign as U+2212.
    if (skip_text("\u2212"))
      return !remaining_.empty() && is_digit(remaining_[0]) && reject_offset();
    // In a syslog header, a bracket after a space starts the message.
    if (remaining_.starts_with('[') || remaining_.starts_with('('))
      return (is_log_style() || space_count == 0) && scan_bracketed_zone();
    // In a syslog header, two spaces enclose an empty host.
    if (space_count != 1 && !is_log_style()) return false;
    const std::string_view before = remaining_;
    if (scan_am_pm() || scan_year() || scan_long_zone() || scan_abbreviation()) return true;
    remaining_ = before;
    return context_.style == TimestampStyle::cisco && scan_custom_zone();
  }

  // The next field of the line can be any number or word, so only what is unlikely to be anything
  // but a zone is scanned. "+1000", "+05:30 elapsed" and "PKT received" may be either.
  bool scan_next_field() {
    const bool follows_closer = is_field_closer(remaining_[0]);
    skip_field_boundary(remaining_);
    std::string_view after = remaining_;
    if (starts_with_signed_number(remaining_)) {
      const bool is_valid = take_offset(after);
      if (follows_closer && starts_with_seconds(after)) return false;  // an elapsed time
      if (starts_with_certain_offset(remaining_))
        return follows_closer && starts_with_unit(after) ? reject_offset() : scan_offset(true);
      return is_valid && remaining_[0] == '+' && suffix_.zone.empty() &&
             remaining_.size() - after.size() > hours_only_size && is_name_end(after) &&
             reject_offset();
    }
    if (!suffix_.zone.empty()) return false;
    if (!take_zone_id(after)) {
      const std::string_view word = take_abbreviation(after);
      if (word.size() < 3 || !has_abbreviation_case(word) || is_ordinary_word(word) ||
          !is_zone_abbreviation(to_upper_case(word), default_zone_))
        return false;
      if (is_utc_name(word) && starts_with_signed_number(after)) return scan_name_and_offset(word);
    }
    if (!is_name_end(after) || after.starts_with('=')) return false;
    const std::string_view name = take_until(after);
    suffix_.has_unclear_offset = !is_utc_name(name) && !default_zone_.has_abbreviation(name);
    return set_zone_name(name);
  }

  // Scans a name that was set with Cisco's "clock timezone" and starts with a known abbreviation,
  // as in "MSK+3:", "CET-DST:" or "EST5EDT:".
  bool scan_custom_zone() {
    std::string_view after = remaining_;
    if (!suffix_.zone.empty() || !is_zone_abbreviation(take_abbreviation(after), default_zone_))
      return false;
    take_prefix_while(after, max_abbreviation_size, is_zone_id_character);
    if (!after.starts_with(':')) return false;
    suffix_.depends_on_context = true;
    return set_zone_name(take_until(after));
  }

  bool scan_am_pm() {
    std::string_view after = remaining_;
    const std::string_view word = take_am_pm(after);
    if (word.empty() || !suffix_.am_pm.empty() || !suffix_.zone.empty()) return false;
    // After a time with no year, "PM-07" is more likely a host than an offset.
    std::string_view after_offset = after;
    const bool precedes_offset =
        is_upper_case(word[0]) &&
        (consume_prefix(after_offset, "Z") || consume_prefix(after_offset, "z") ||
         (take_offset(after_offset) &&
          (!context_.accepts_year || after.size() - after_offset.size() > hours_only_size)));
    if (!is_name_end(precedes_offset ? after_offset : after)) return false;
    suffix_.am_pm = take_until(after);
    if (precedes_offset) scan_attached_zone();
    return true;
  }

  bool scan_year() {
    if (!accepts_year() || !starts_with_year(remaining_)) return false;
    suffix_.year = take_digits(remaining_, 4);
    return true;
  }

  // Scans an offset that stands apart from the time, where a message could start with a number.
  bool scan_offset(bool is_next_field) {
    const bool is_certain = starts_with_certain_offset(remaining_);
    // In "+11:192.0.2.1", PostgreSQL's client address follows an offset that has no minutes.
    std::string_view hours = remaining_.substr(0, hours_only_size);
    std::string_view after = remaining_.substr(hours.size());
    const bool has_hours_field = after.starts_with(':') && take_offset(hours) && hours.empty();
    if (has_hours_field && starts_with_address_field(after)) return set_offset(take_until(after));
    after = remaining_;
    if (!take_offset(after)) {
      const bool is_utc_hour = is_utc_name(suffix_.zone) && take_offset(after, 1) &&
                               is_name_end(after);  // as in "UTC +8"
      return (is_certain || is_utc_hour || has_hours_field) && reject_offset();
    }
    if (is_certain ? !is_word_end(after, context_.style) : !is_name_end(after)) return false;
    if (after.size() > 1 && after[0] == '.' && is_digit(after[1])) return false;  // a decimal
    const std::string_view word(remaining_.begin(), after.begin());
    if (is_next_field && word.size() == hours_only_size && suffix_.zone.empty()) {
      suffix_.depends_on_context = true;
      return reject_offset();
    }
    return is_certain ? set_offset(take_until(after)) : scan_doubtful_offset(after);
  }

  // Scans the signed number that ends at `after`, which may be an offset or a quantity.
  bool scan_doubtful_offset(std::string_view after) {
    const std::string_view word(remaining_.begin(), after.begin());
    suffix_.depends_on_context = true;
    // Only a few islands are at -10 or -11, so "-10 degrees" is a quantity. "+10 points" may be
    // either.
    const bool may_be_quantity =
        word.size() == hours_only_size && (starts_with_unit(after) || after.starts_with('%'));
    if (!suffix_.zone.empty()) {
      if (parse_offset(suffix_.zone) == parse_offset(word)) return set_offset(take_until(after));
      if (parse_offset(suffix_.zone) || word[0] == '-' || may_be_quantity) return false;
    }
    if (may_be_quantity) return word[0] == '+' && reject_offset();
    if (word.size() == hours_only_size && is_log_style() && may_start_with_unit(after))
      return reject_offset();
    return set_offset(take_until(after));
  }

  // Scans "[Asia/Shanghai]", "(CEST)", "(UTC+8)", "(GMT +09:00)" or "(+0900 JST)". A zone before it
  // takes precedence.
  bool scan_bracketed_zone() {
    const std::string_view closing_bracket = remaining_.starts_with('[') ? "]" : ")";
    remaining_.remove_prefix(1);
    const auto close_zone = [&](std::string_view name) {
      return skip_text(closing_bracket) && is_word_end(remaining_, context_.style) &&
             set_zone_name(name);
    };
    std::string_view after = remaining_;
    if (take_zone_id(after) || take_long_zone_name(after)) return close_zone(take_until(after));
    const std::string_view name = take_abbreviation(remaining_);
    if (!name.empty()) {
      if (!has_abbreviation_case(name) ||
          !is_zone_abbreviation(to_upper_case(name), default_zone_) ||
          (closing_bracket == "]" && is_ordinary_word(name)))
        return false;
      if (remaining_.starts_with(closing_bracket)) return close_zone(name);
      skip_text(" ");
    }
    if (!(is_utc_name(name) ? starts_with_signed_number : starts_with_certain_offset)(remaining_))
      return false;
    const std::string_view number = remaining_;
    after = number;
    // In "CST-08", POSIX and common usage disagree on the sign.
    if (take_offset(after, 1) &&
        (name.empty() || is_utc_name(name) || number.size() - after.size() > hours_only_size)) {
      const std::string_view offset = take_until(after);
      if (consume_prefix(after, " ") &&
          is_zone_abbreviation(take_abbreviation(after), default_zone_))
        remaining_ = after;
      if (close_zone(offset)) return true;
    }
    // Without a name, the number may be an elapsed time, as in "[+00:05]".
    remaining_ = number;
    return !name.empty() && is_log_style() && suffix_.zone.empty() && reject_offset();
  }

  bool scan_long_zone() {
    std::string_view after = remaining_;
    return (take_zone_id(after) || take_long_zone_name(after)) && is_name_end(after) &&
           (suffix_.zone.empty() || is_log_style()) && set_zone_name(take_until(after));
  }

  // A level or a program may precede a percent sign too.
  bool is_zone_before_mnemonic(std::string_view word, std::string_view after, bool is_known) const {
    return after.starts_with(": %") && (is_known || (suffix_.zone.empty() && !is_level_name(word)));
  }

  // Host names, program names and log levels look like abbreviations. So a word is a zone only if
  // it is a known abbreviation in upper case, or is in a position where only a zone can be.
  bool scan_abbreviation() {
    std::string_view after = remaining_;
    const std::string_view word = take_abbreviation(after);
    if (word.empty()) return false;
    const bool is_upper = has_abbreviation_case(word);
    const bool is_known = is_utc_name(word) || (is_log_style() && (word == "Z" || word == "UT")) ||
                          is_zone_abbreviation(to_upper_case(word), default_zone_);
    const bool is_certain =
        is_known && (is_upper || is_utc_name(word)) && (is_log_style() || !is_ordinary_word(word));
    if (is_certain && starts_with_signed_number(after)) return scan_name_and_offset(word);
    if (!is_name_end(after)) return false;
    if (word == "DST") {  // skipped, since the zone's rules determine daylight saving time
      remaining_ = after;
      return true;
    }
    const bool is_cisco = context_.style == TimestampStyle::cisco;
    const bool is_before_mnemonic = is_zone_before_mnemonic(word, after, is_known);
    const bool is_before_year =
        accepts_year() && after.starts_with(' ') && starts_with_year(after.substr(1));
    const bool is_in_zone_position =
        is_before_mnemonic || is_before_year || (is_cisco && after.starts_with(':'));
    const bool is_zone_by_position =
        is_in_zone_position &&
        (is_known || (is_upper && word.size() >= 3) || (is_cisco && is_before_mnemonic));
    // After an offset, a syslog header continues with the host.
    if (!is_certain || (!suffix_.zone.empty() && !is_log_style())) {
      if (!is_zone_by_position) return false;
      suffix_.depends_on_context |= !is_before_year;
    }
    return word == "Z" ? set_offset(take_until(after)) : set_zone_name(take_until(after));
  }

  // Scans "GMT+8" or "CEST+0200". In "CST-8", POSIX and common usage disagree on the sign.
  bool scan_name_and_offset(std::string_view name) {
    remaining_.remove_prefix(name.size());
    std::string_view after = remaining_;
    if (name != "Z" && take_offset(after, 1) && is_name_end(after) &&
        (is_utc_name(name) || remaining_.size() - after.size() > hours_only_size))
      return set_offset(take_until(after));
    return is_log_style() && reject_offset();
  }

  std::string_view text_;
  std::string_view remaining_;
  const SuffixContext& context_;
  const Zone& default_zone_;
  TimestampSuffix suffix_;
};

}  // namespace

[[gnu::flatten]] bool may_start_suffix(std::string_view text, bool accepts_year) {
  if (text.empty()) return false;
  if (is_field_closer(text[0])) return may_precede_zone_field(text);
  if (text[0] == ' ' || is_field_separator(text[0])) text.remove_prefix(1);
  while (consume_prefix(text, " ")) {
  }
  if (text.starts_with('[') || text.starts_with('(')) text.remove_prefix(1);
  if (text.empty()) return false;
  const char first = text[0];
  if (!is_letter(first)) {
    return is_digit(first) ? accepts_year && starts_with_year(text)
                           : !is_ascii(first) || starts_with_signed_number(text);
  }
  const std::string_view word = take_abbreviation(text);
  if (word.size() <= 2 || (word.size() == 3 && is_utc_name(word))) return true;
  if (text.starts_with(':')) return true;
  if (accepts_year && text.starts_with(' ') && starts_with_year(text.substr(1))) return true;
  if (!is_upper_case(first)) return false;
  // "AM" and "PM" may have a zone attached.
  return !is_upper_case(word[1]) || word[1] == 'M' || can_end_zone_abbreviation(word.back());
}

[[gnu::noinline]] TimestampSuffix scan_timestamp_suffix(std::string_view text,
                                                        const SuffixContext& context,
                                                        const Zone& default_zone) {
  return SuffixScanner(text, context, default_zone).scan_suffix();
}

}  // namespace runnel
