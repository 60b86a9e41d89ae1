#include "tools/ts-extract/pattern.hpp"

#include <algorithm>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::ts_extract {
namespace {

using Tokens = std::vector<Token>;

void add_literal(Tokens& tokens, std::string_view text) {
  if (tokens.empty() || tokens.back().field != TimeField::literal)
    tokens.push_back({TimeField::literal});
  tokens.back().text += text;
}

std::optional<Token> make_java_token(char letter, size_t count) {
  // clang-format off
  switch (letter) {
    case 'u': case 'e': case 'c':
      if (count == 1) return Token{TimeField::weekday, 1};
      if (letter != 'u') return count == 2 ? Token{TimeField::weekday, 2} : Token{TimeField::weekday_name};
      [[fallthrough]];
    // Without a week field, a week-based year (Y) is a common mistake for the year, and is read as
    // one.
    case 'y': case 'Y': return count == 2 ? Token{TimeField::short_year, 2} : Token{TimeField::year, 4};
    case 'M': case 'L': return count > 2 ? Token{TimeField::month_name} : Token{TimeField::month, 2};
    case 'd': return Token{TimeField::day, 2};
    case 'D': return Token{TimeField::day_of_year, 3};
    case 'w': return Token{TimeField::week, 2};
    case 'G': return Token{TimeField::era};
    case 'E': return Token{TimeField::weekday_name};
    case 'H': return Token{TimeField::hour, 2};
    case 'k': return Token{TimeField::hour_from_1, 2};
    case 'h': case 'K': return Token{TimeField::hour12, 2};
    case 'a': return Token{TimeField::am_pm};
    case 'm': return Token{TimeField::minute, 2};
    case 's': return Token{TimeField::second, 2};
    case 'S': case 'n': return Token{TimeField::fraction, count};
    case 'z': case 'Z': case 'X': case 'x': case 'O': case 'V': return Token{TimeField::zone};
    default: return std::nullopt;
  }
  // clang-format on
}

Tokens parse_java_pattern(std::string_view remaining) {
  Tokens tokens;
  bool is_quoted = false;
  while (!remaining.empty()) {
    const char first = remaining.front();
    if (consume_prefix(remaining, "''")) {
      add_literal(tokens, "'");
    } else if (consume_prefix(remaining, "'")) {
      is_quoted = !is_quoted;
    } else if (is_quoted || !is_letter(first) || first == 'T') {
      add_literal(tokens, remaining.substr(0, 1));
      remaining.remove_prefix(1);
    } else {
      const size_t count = std::min(remaining.find_first_not_of(first), remaining.size());
      // 'x' is the week-based year in Joda and the offset in Java. An offset never starts a
      // pattern.
      const auto token = make_java_token(first == 'x' && tokens.empty() ? 'Y' : first, count);
      if (!token)
        throw UsageError("'{}' is not a pattern letter; put literal text in single quotes", first);
      tokens.push_back(*token);
      remaining.remove_prefix(count);
    }
  }
  if (is_quoted) throw UsageError("a single quote is not closed; write '' for a literal quote");
  return tokens;
}

// Returns the Java pattern that is equivalent to the strftime `conversion`.
std::string_view to_java_pattern(char conversion) {
  // clang-format off
  switch (conversion) {
    case 'Y': case 'G': return "yyyy";
    case 'y': case 'g': return "yy";
    case 'V': return "ww";
    case 'u': return "u";
    case 'm': return "MM";
    case 'b': case 'B': case 'h': return "MMM";
    case 'd': case 'e': return "dd";
    case 'j': return "DDD";
    case 'a': case 'A': return "EEE";
    case 'H': case 'k': return "HH";
    case 'I': case 'l': return "hh";
    case 'p': case 'P': return "a";
    case 'M': return "mm";
    case 'S': return "ss";
    case 'L': return "SSS";
    case 'f': return "SSSSSS";
    case 'N': return "SSSSSSSSS";
    case 'z': case 'Z': return "z";
    case 'F': return "yyyy-MM-dd";
    case 'D': case 'x': return "MM/dd/yy";
    case 'T': case 'X': return "HH:mm:ss";
    case 'R': return "HH:mm";
    case 'r': return "hh:mm:ss a";
    case 'c': return "EEE MMM dd HH:mm:ss yyyy";
    case '+': return "EEE MMM dd HH:mm:ss z yyyy";
    case 'v': return "dd-MMM-yyyy";
    case 'n': return "\n";
    case 't': return "\t";
    case '%': return "%";
    default: throw UsageError("'%{}' is not a supported strftime conversion; see man ts-extract", conversion);
  }
  // clang-format on
}

Tokens parse_strftime_format(std::string_view remaining) {
  Tokens tokens;
  while (!remaining.empty()) {
    if (!consume_prefix(remaining, "%")) {
      add_literal(tokens, remaining.substr(0, 1));
    } else {
      // Padding flags are ignored, since any padding is accepted. A number is a fraction's width.
      const size_t flags = remaining.find_first_not_of("-_^:0123456789");
      if (flags == std::string_view::npos)
        throw UsageError("it ends inside a % conversion; write %% for a percent sign");
      const auto width = parse_integer<size_t>(remaining.substr(0, flags));
      remaining.remove_prefix(flags);
      for (Token token : remaining.front() == 's'
                             ? Tokens{{TimeField::epoch, 10}}
                             : parse_java_pattern(to_java_pattern(remaining.front()))) {
        if (token.field == TimeField::fraction && width) token.width = *width;
        tokens.push_back(token);
      }
    }
    remaining.remove_prefix(1);
  }
  return tokens;
}

void validate_fields(const Tokens& tokens) {
  const auto count_tokens = [&](auto... fields) {
    return (std::ranges::count(tokens, fields, &Token::field) + ...);
  };
  const auto months = count_tokens(TimeField::month, TimeField::month_name);
  const auto hours = count_tokens(TimeField::hour, TimeField::hour_from_1, TimeField::hour12);
  if (months > 1 || count_tokens(TimeField::minute) > 1) {
    throw UsageError(
        "it has the month or the minute twice; MM and %m are months, mm and %M minutes");
  }
  if (count_tokens(TimeField::day_of_year) > 0 && months > 0) {
    throw UsageError("D and %j are the day of the year; write dd or %d for the day of the month");
  }
  if (count_tokens(TimeField::hour12) > count_tokens(TimeField::am_pm)) {
    throw UsageError(
        "hh and %I are a 12-hour clock, which needs a or %p; for 24 hours write HH or %H");
  }
  if (count_tokens(TimeField::fraction) > count_tokens(TimeField::second, TimeField::epoch)) {
    throw UsageError("S is a fraction of a second; write ss for seconds");
  }
  if (std::ranges::any_of(tokens, [](const Token& token) { return token.width > 18; }))
    throw UsageError("a fraction has at most 18 digits");
  if (count_tokens(TimeField::minute) > hours)
    throw UsageError("it has minutes but no hour; MM is the month");
  const bool has_week_date = count_tokens(TimeField::week) > 0 &&
                             count_tokens(TimeField::weekday, TimeField::weekday_name) > 0;
  if (count_tokens(TimeField::epoch, TimeField::day_of_year) == 0 && !has_week_date &&
      (months == 0 || count_tokens(TimeField::day) == 0)) {
    throw UsageError("it needs a month and a day, as in 'yyyy-MM-dd HH:mm:ss' or '%F %T'");
  }
}

}  // namespace

std::vector<Token> parse_pattern(std::string_view pattern) {
  const size_t percent = pattern.find('%');
  const bool is_strftime = percent != std::string_view::npos &&
                           std::ranges::count(pattern.substr(0, percent), '\'') % 2 == 0;
  try {
    Tokens tokens = is_strftime ? parse_strftime_format(pattern) : parse_java_pattern(pattern);
    validate_fields(tokens);
    return tokens;
  } catch (const UsageError& error) {
    throw UsageError("invalid --format '{}': {}", pattern, error.what());
  }
}

}  // namespace runnel::ts_extract
