#include "tools/flume-import/translators/java_regex.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/regex/regex.hpp"
#include "tools/flume-import/env_reference.hpp"

namespace runnel::flume_import {
namespace {

char consume_char(std::string_view& text) {
  if (text.empty()) throw UsageError("unexpected end of text in an escape or a character class");
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

std::string_view consume_through(std::string_view& text, std::string_view delimiter) {
  const std::string_view content = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(text.size(), content.size() + delimiter.size()));
  return content;
}

size_t find_group_number(std::string_view group_name, const PcrePattern& pattern) {
  const auto found = std::ranges::find(pattern.java_group_names, group_name);
  if (found == pattern.java_group_names.end())
    throw UsageError("the regex has no capture group named '{}'", group_name);
  return found - pattern.java_group_names.begin() + 1;
}

class RegexRewriter {
 public:
  RegexRewriter(std::string_view java_pattern, const std::vector<std::string>& group_names)
      : remaining_(java_pattern), group_names_(group_names) {}

  PcrePattern rewrite_pattern() && {
    while (!remaining_.empty()) {
      const char c = consume_char(remaining_);
      if (c == '\\') {
        if (rewrite_escape()) handle_wildcard();
      } else if (c == '[') {
        rewrite_class();
      } else if (c == '(') {
        rewrite_group();
      } else if (c == '$' && !has_multiline_flag_) {
        result_.text += "\\Z";  // Java's `$` also matches before a final line end
      } else {
        result_.text += c;
        if (c == '.') handle_wildcard();
      }
    }
    return std::move(result_);
  }

 private:
  // Call after an item that matches almost any character. Followed by '*' or '+', it matches the
  // same text in byte mode; otherwise it needs UTF mode to match one whole character.
  void handle_wildcard() {
    result_.needs_utf_mode |= !remaining_.starts_with('*') && !remaining_.starts_with('+');
  }

  // Rewrites the escape after a backslash. Returns true if it is a negated class, such as \S, that
  // matches almost any character.
  bool rewrite_escape() {
    const char letter = consume_char(remaining_);
    if (letter == 'Q') {
      result_.text += fmt::format("\\Q{}\\E", consume_through(remaining_, "\\E"));
    } else if (letter == 'u' || letter == 'x' || letter == '0') {
      add_code_point(consume_code_point(letter));
    } else if (letter == 'k' && consume_prefix(remaining_, "<")) {
      result_.text +=
          fmt::format("\\g{{{}}}", find_group_number(consume_through(remaining_, ">"), result_));
    } else if ((letter == 'p' || letter == 'P') && consume_prefix(remaining_, "{")) {
      return rewrite_property(letter, consume_through(remaining_, "}"));
    } else {
      result_.text += {'\\', letter};
      result_.needs_utf_mode |= std::string_view("pPhHvVRX").find(letter) != std::string_view::npos;
      if (std::string_view("dDsSwW").find(letter) != std::string_view::npos)
        escape_dash_after_class();
    }
    return letter == 'D' || letter == 'S' || letter == 'W';
  }

  // Inside brackets, Java reads a '-' after a class such as \w as a literal, but PCRE2 rejects it
  // as an invalid range.
  void escape_dash_after_class() {
    if (class_depth_ > 0 && consume_prefix(remaining_, "-")) result_.text += "\\-";
  }

  uint32_t consume_code_point(char letter) {
    const auto accept_any = [](char) { return true; };
    const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
    const std::string_view digits =
        letter == '0' ? take_prefix_while(remaining_, 3, is_octal)
        : consume_prefix(remaining_, "{")
            ? consume_through(remaining_, "}")
            : take_prefix_while(remaining_, letter == 'u' ? 4 : 2, accept_any);
    const auto code_point = parse_integer<uint32_t>(digits, letter == '0' ? 8 : 16);
    if (!code_point) throw UsageError("the escape \\{} has missing or invalid digits", letter);
    const bool is_high_surrogate =
        *code_point >= 0xD800 && *code_point < 0xDC00 && consume_prefix(remaining_, "\\u");
    return is_high_surrogate
               ? 0x10000 + ((*code_point - 0xD800) << 10) + (consume_code_point('u') - 0xDC00)
               : *code_point;
  }

  void add_code_point(uint32_t code_point) {
    result_.text += fmt::format("\\x{{{:x}}}", code_point);
    result_.needs_utf_mode |= code_point >= 0x80;
  }

  bool rewrite_property(char letter, std::string_view name) {
    constexpr std::array posix_names{"Lower", "Upper", "ASCII", "Alpha", "Digit",  "Alnum", "Punct",
                                     "Graph", "Print", "Blank", "Cntrl", "XDigit", "Space"};
    const bool is_posix = std::ranges::count(posix_names, name) > 0;
    if (is_posix) {
      const std::string posix_class =
          fmt::format("[:{}{}:]", letter == 'P' ? "^" : "", to_lower_case(name));
      result_.text += class_depth_ > 0 ? posix_class : "[" + posix_class + "]";
    } else {
      if (!consume_prefix(name, "Is")) consume_prefix(name, "gc=");
      result_.text += fmt::format("\\{}{{{}}}", letter, name);
      result_.needs_utf_mode = true;
    }
    escape_dash_after_class();
    return letter == 'P';
  }

  // Java's character classes can nest and PCRE2's cannot, so a nested union is flattened.
  void rewrite_class() {
    bool is_wildcard = consume_prefix(remaining_, "^");
    result_.text += is_wildcard ? "[^" : "[";
    if (consume_prefix(remaining_, "]")) result_.text += "\\]";
    for (class_depth_ = 1; class_depth_ > 0;) {
      if (remaining_.starts_with("&&") || remaining_.starts_with("[^")) {
        throw UsageError(
            "PCRE2 does not support intersection (&&) or nested negation of character classes; use "
            "a lookahead");
      }
      const char c = consume_char(remaining_);
      if (c == '\\') {
        is_wildcard |= rewrite_escape();
      } else if (c == '[' || c == ']') {
        class_depth_ += c == '[' ? 1 : -1;
        if (class_depth_ > 0 && consume_prefix(remaining_, "-")) result_.text += "\\-";
      } else {
        // Directly after '[', PCRE2 would parse these characters as POSIX class syntax.
        if (result_.text.ends_with('[') && (c == ':' || c == '.' || c == '=')) result_.text += '\\';
        result_.text += c;
      }
    }
    result_.text += ']';
    if (is_wildcard) handle_wildcard();
  }

  void rewrite_group() {
    const bool is_lookbehind = remaining_.starts_with("?<=") || remaining_.starts_with("?<!");
    if (!is_lookbehind && consume_prefix(remaining_, "?<"))
      return add_group(consume_through(remaining_, ">"));
    if (!consume_prefix(remaining_, "?")) return add_group("");
    result_.text += "(?";
    for (const char flag : take_prefix_while(remaining_, remaining_.size(),
                                             [](char c) { return is_letter(c) || c == '-'; })) {
      if (flag == 'U' || flag == 'x')
        throw UsageError(
            "the flag (?{}) has a different meaning in PCRE2; rewrite the regex without it", flag);
      has_multiline_flag_ |= flag == 'm';
      // PCRE2 always behaves as if Java's flags u and d were set.
      if (flag != 'u' && flag != 'd') result_.text += flag;
    }
  }

  void add_group(std::string_view java_name) {
    const size_t index = result_.java_group_names.size();
    result_.java_group_names.emplace_back(java_name);
    result_.text += index < group_names_.size() ? "(?<" + group_names_[index] + ">" : "(";
  }

  std::string_view remaining_;
  const std::vector<std::string>& group_names_;
  int class_depth_ = 0;
  bool has_multiline_flag_ = false;
  PcrePattern result_;
};

}  // namespace

std::string PcrePattern::to_pcre(std::string_view prefix, std::string_view suffix) const {
  return fmt::format("{}{}{}{}", needs_utf_mode ? "(*UTF)" : "", prefix, text, suffix);
}

PcrePattern translate_regex(std::string_view java_pattern,
                            const std::vector<std::string>& group_names) {
  PcrePattern pattern = RegexRewriter(java_pattern, group_names).rewrite_pattern();
  const Regex compiled(pattern.to_pcre());
  return pattern;
}

std::string translate_replacement(std::string_view java_replacement, const PcrePattern& pattern) {
  const size_t group_count = pattern.java_group_names.size();
  std::string text;
  while (!java_replacement.empty()) {
    if (consume_prefix(java_replacement, "${")) {
      text += fmt::format("${{{}}}",
                          find_group_number(consume_through(java_replacement, "}"), pattern));
    } else if (consume_prefix(java_replacement, "$")) {
      // Java consumes digits for as long as the number is that of an existing group.
      size_t group = parse_integer<size_t>(take_digits(java_replacement, 1)).value_or(SIZE_MAX);
      if (group > group_count)
        throw UsageError(
            "'$' must be followed by a group number from 0 to {}; use \\\\$ for a literal dollar "
            "sign",
            group_count);
      while (!java_replacement.empty() && is_digit(java_replacement.front()) &&
             group * 10 + (java_replacement.front() - '0') <= group_count) {
        group = group * 10 + (consume_char(java_replacement) - '0');
      }
      text += fmt::format("${{{}}}", group);
    } else {
      consume_prefix(java_replacement, "\\");
      const char c = consume_char(java_replacement);
      text.append(c == '$' ? 2 : 1, c);
    }
  }
  return text;
}

std::optional<std::string> convert_regex_to_glob(std::string_view java_pattern) {
  const bool is_nonempty_ascii =
      !java_pattern.empty() && std::ranges::all_of(java_pattern, is_ascii);
  consume_prefix(java_pattern, "^");
  std::string glob;
  while (is_nonempty_ascii && !java_pattern.empty() && java_pattern != "$") {
    if (consume_prefix(java_pattern, ".*")) {
      glob += '*';
    } else if (consume_prefix(java_pattern, ".+")) {
      glob += "?*";
    } else if (consume_prefix(java_pattern, "\\.")) {
      glob += '.';
    } else if (const char c = consume_char(java_pattern);
               escape_regex({&c, 1}).size() == 1 || c == '.') {
      glob += c == '.' ? '?' : c;
    } else {
      return std::nullopt;
    }
  }
  return is_nonempty_ascii ? std::optional(glob) : std::nullopt;
}

}  // namespace runnel::flume_import
