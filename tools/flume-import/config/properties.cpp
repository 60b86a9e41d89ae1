#include "tools/flume-import/config/properties.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "common/base/text.hpp"

namespace runnel::flume_import {
namespace {

void unescape_text(std::string_view raw_value, DecodedValue& output) {
  UnescapedText unescaped = unescape_property_text(raw_value);
  output.text = std::move(unescaped.text);
  if (!is_utf8(raw_value)) {
    output.warnings.emplace_back("is not valid UTF-8, so it is decoded as ISO-8859-1, as in Flume");
  } else if (!std::ranges::all_of(raw_value, is_ascii)) {
    output.warnings.emplace_back(
        "is decoded as UTF-8; Flume decoded it as ISO-8859-1, which corrupted its non-ASCII "
        "characters");
  }
  if (unescaped.has_removed_backslash) {
    output.warnings.emplace_back(
        "has a single backslash, which is removed, as in Flume; write two for a literal backslash");
  }
}

// Returns the index of the first '#' that follows whitespace, or npos. If `value` starts with a
// quote, the search starts after the closing quote.
size_t find_comment_start(std::string_view value) {
  const bool is_quoted = value.starts_with('"') || value.starts_with('\'');
  const size_t search_start = is_quoted ? value.find(value.front(), 1) + 1 : 0;
  for (size_t index = value.find('#', search_start); index < value.size();
       index = value.find('#', index + 1)) {
    if (trim_trailing_whitespace(value.substr(0, index)).size() < index) return index;
  }
  return std::string_view::npos;
}

std::optional<std::string_view> strip_quotes(std::string_view value) {
  constexpr std::array<std::array<std::string_view, 2>, 4> quote_pairs{
      {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}};
  for (const auto& [opening, closing] : quote_pairs) {
    std::string_view remaining = value;
    if (consume_prefix(remaining, opening) && remaining.ends_with(closing) &&
        remaining.find(closing) == remaining.size() - closing.size()) {
      return remaining.substr(0, remaining.size() - closing.size());
    }
  }
  return std::nullopt;
}

}  // namespace

DecodedValue decode_value(std::string_view raw_value, CleanupMode cleanup_mode) {
  DecodedValue value;
  if (const size_t comment = find_comment_start(raw_value); comment != std::string_view::npos) {
    if (cleanup_mode == CleanupMode::strip)
      raw_value = trim_trailing_whitespace(raw_value.substr(0, comment));
    value.warnings.emplace_back(
        cleanup_mode == CleanupMode::strip
            ? "is read without its '#' comment, which Flume included in the value"
            : "includes the '#' and the text after it, as in Flume");
  }
  if (const auto unquoted = strip_quotes(raw_value)) {
    // A regex with a quote before '^' or after '$' can never match, so those quotes are stripped in
    // either mode.
    const bool should_strip = cleanup_mode == CleanupMode::strip || unquoted->starts_with('^') ||
                              unquoted->ends_with('$');
    if (should_strip) raw_value = *unquoted;
    value.warnings.emplace_back(
        should_strip ? "is read without its quotes, which Flume included in the value"
                     : "includes its quotes, as in Flume");
  }
  unescape_text(raw_value, value);
  // Flume trims after decoding, so escaped whitespace is trimmed too.
  const auto is_non_whitespace = [](char c) { return (c & 0xFF) > ' '; };
  std::string& text = value.text;
  while (!text.empty() && !is_non_whitespace(text.back())) text.pop_back();
  text.erase(text.begin(), std::ranges::find_if(text, is_non_whitespace));
  return value;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  for (bool is_word_start = true; !text.empty();) {
    if (consume_whitespace(text) || consume_prefix(text, "\n") || consume_prefix(text, "\r")) {
      is_word_start = true;
      continue;
    }
    if (std::exchange(is_word_start, false)) words.emplace_back();
    words.back() += text.front();
    text.remove_prefix(1);
  }
  return words;
}

}  // namespace runnel::flume_import
