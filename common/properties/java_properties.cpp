#include "common/properties/java_properties.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/text.hpp"

namespace runnel {
namespace {

using namespace std::string_view_literals;

constexpr std::array whitespace{
    " "sv,      "\t"sv,     "\f"sv,     "\v"sv,     "\u00A0"sv, "\u1680"sv, "\u2000"sv, "\u2001"sv,
    "\u2002"sv, "\u2003"sv, "\u2004"sv, "\u2005"sv, "\u2006"sv, "\u2007"sv, "\u2008"sv, "\u2009"sv,
    "\u200A"sv, "\u200B"sv, "\u202F"sv, "\u205F"sv, "\u2060"sv, "\u3000"sv, "\uFEFF"sv};
// The ideographic space of GBK and the no-break space of Latin-1. No UTF-8 character starts with
// these bytes, but some end with them.
constexpr std::array legacy_whitespace{"\xA1\xA1"sv, "\xA0"sv};

void skip_whitespace(std::string_view& text) {
  const auto consume_space = [&](auto space) { return consume_prefix(text, space); };
  while (consume_whitespace(text) || std::ranges::any_of(legacy_whitespace, consume_space)) {
  }
}

bool ends_in_escape(std::string_view text) {
  return (text.size() - 1 - text.find_last_not_of('\\')) % 2 == 1;
}

std::string_view consume_line(std::string_view& text) {
  std::string_view line =
      take_prefix_while(text, text.size(), [](char c) { return c != '\n' && c != '\r'; });
  consume_prefix(text, "\r");
  consume_prefix(text, "\n");
  skip_whitespace(line);
  return line;
}

// Consumes one byte, or a backslash and the byte after it.
std::string_view consume_escape_or_byte(std::string_view& text) {
  return take_prefix_while(text, text.starts_with('\\') ? 2 : 1, [](char) { return true; });
}

void append_utf8(char32_t code_point, std::string& output) {
  const int continuation_bytes = (code_point >= 0x80 ? 1 : 0) + (code_point >= 0x800 ? 1 : 0) +
                                 (code_point >= 0x10000 ? 1 : 0);
  output += static_cast<char>(continuation_bytes == 0 ? code_point
                                                      : (0xFF80U >> continuation_bytes) |
                                                            code_point >> (6 * continuation_bytes));
  for (int i = continuation_bytes - 1; i >= 0; --i)
    output += static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3F));
}

std::optional<char32_t> consume_utf16_escape(std::string_view& text) {
  if (!text.starts_with("\\u") || text.size() < 6) return std::nullopt;
  const auto unit = parse_integer<uint16_t>(text.substr(2, 4), 16);
  if (unit) text.remove_prefix(6);
  return unit;
}

char32_t decode_surrogate_pair(char32_t unit, std::string_view& text) {
  if (unit < 0xD800 || unit > 0xDFFF) return unit;
  std::string_view remaining = text;
  const char32_t low = consume_utf16_escape(remaining).value_or(0);
  if (unit >= 0xDC00 || low < 0xDC00 || low > 0xDFFF) return U'\uFFFD';
  text = remaining;
  return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
}

Property parse_entry(int line, std::string_view entry) {
  const char* const begin = entry.begin();
  const char* end = begin;
  while (!entry.empty() && entry.front() != '=' && entry.front() != ':' &&
         !consume_whitespace(entry)) {
    end = consume_escape_or_byte(entry).end();
  }
  skip_whitespace(entry);
  if (consume_prefix(entry, "=") || consume_prefix(entry, ":")) skip_whitespace(entry);
  return {line, unescape_property_text({begin, end}).text,
          std::string(trim_trailing_whitespace(entry))};
}

}  // namespace

bool consume_whitespace(std::string_view& text) {
  return std::ranges::any_of(whitespace, [&](auto space) { return consume_prefix(text, space); });
}

std::string_view trim_trailing_whitespace(std::string_view text) {
  const auto remove_trailing_space = [&](std::string_view space) {
    if (!text.ends_with(space)) return false;
    text.remove_suffix(space.size());
    return true;
  };
  while (std::ranges::any_of(whitespace, remove_trailing_space) ||
         (!is_utf8(text) && std::ranges::any_of(legacy_whitespace, remove_trailing_space))) {
  }
  return text;
}

UnescapedText unescape_property_text(std::string_view raw_text) {
  UnescapedText output;
  const bool is_latin1 = !is_utf8(raw_text);
  while (!raw_text.empty()) {
    if (const auto unit = consume_utf16_escape(raw_text)) {
      append_utf8(decode_surrogate_pair(*unit, raw_text), output.text);
      continue;
    }
    const std::string_view unit = consume_escape_or_byte(raw_text);
    const char c = unit.back();
    const size_t control_index = unit.size() == 2 ? "tnrf"sv.find(c) : std::string_view::npos;
    if (control_index != std::string_view::npos) {
      output.text += "\t\n\r\f"[control_index];
    } else if (unit != "\\") {
      is_latin1 ? append_utf8(c & 0xFF, output.text) : output.text.push_back(c);
      if (unit.size() == 2 && "\\=:#! \""sv.find(c) == std::string_view::npos)
        output.has_removed_backslash = true;
    }
  }
  return output;
}

std::vector<Property> parse_properties(std::string_view text) {
  std::vector<Property> properties;
  for (int line = 1; !text.empty(); ++line) {
    std::string_view part = consume_line(text);
    if (part.empty() || part.starts_with('#') || part.starts_with('!')) continue;
    const int first_line = line;
    std::string entry;
    for (; ends_in_escape(part); part = consume_line(text), ++line) {
      entry += part.substr(0, part.size() - 1);
    }
    properties.push_back(parse_entry(first_line, entry.append(part)));
  }
  return properties;
}

}  // namespace runnel
