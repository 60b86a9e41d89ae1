#include "common/display/cell_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <cwchar>
#include <cwctype>

#include "common/base/text.hpp"

namespace runnel {
namespace {

struct DecodedCharacter {
  wchar_t code_point;
  size_t size;
  int width;
};

DecodedCharacter decode_first_character(std::string_view text) {
  if (is_ascii(text.front())) return {text.front(), 1, 1};
  wchar_t code_point = 0;
  std::mbstate_t state{};
  const size_t size = std::mbrtowc(&code_point, text.data(), text.size(), &state);
  return size > text.size() ? DecodedCharacter{static_cast<unsigned char>(text.front()), 1, -1}
                            : DecodedCharacter{code_point, size, ::wcwidth(code_point)};
}

// Combining marks modify the preceding character. Other zero-width characters are invisible.
bool is_combining(wchar_t code_point) {
  static const std::wctype_t combining = std::wctype("combining");
  return std::iswctype(code_point, combining) != 0;
}

// Formats `value` with at most three digits, using the smallest of `units` that allows it. Each
// unit is `unit_ratio` times the previous one.
std::string format_scaled(double value, double unit_ratio, std::string_view units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= unit_ratio;
  const bool has_tenths = value < 9.95 && (unit > 0 || value != std::floor(value));
  return fmt::format("{:.{}f}{}", value, has_tenths ? 1 : 0,
                     trim_whitespace(units.substr(unit, 1)));
}

}  // namespace

void use_utf8_locale() { std::setlocale(LC_CTYPE, "C.UTF-8"); }

std::string escape_for_display(std::string_view bytes) {
  // More stacked marks could overlap the lines above.
  constexpr int max_combining_marks = 2;
  const std::string escaped = escape_unprintable(bytes);
  std::string text;
  int zero_width_count = max_combining_marks;
  for (std::string_view remaining = escaped; !remaining.empty();) {
    const DecodedCharacter character = decode_first_character(remaining);
    zero_width_count = character.width > 0 ? 0 : zero_width_count + 1;
    if (character.width > 0 || (character.width == 0 && zero_width_count <= max_combining_marks &&
                                is_combining(character.code_point))) {
      text += remaining.substr(0, character.size);
    } else {
      text += fmt::format("\\u{:04x}", static_cast<uint32_t>(character.code_point));
    }
    remaining.remove_prefix(character.size);
  }
  return text;
}

size_t get_display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const DecodedCharacter character = decode_first_character(text);
    width += std::max(character.width, 0);
    text.remove_prefix(character.size);
  }
  return width;
}

std::string_view consume_columns(std::string_view& text, size_t width) {
  const char* const begin = text.begin();
  while (!text.empty()) {
    const DecodedCharacter character = decode_first_character(text);
    const size_t character_width = std::max(character.width, 0);
    if (character_width > width) break;
    width -= character_width;
    text.remove_prefix(character.size);
  }
  return {begin, text.begin()};
}

std::string truncate_to_width(std::string_view text, size_t width) {
  if (get_display_width(text) <= width) return std::string(text);
  return width == 0 ? "" : std::string(consume_columns(text, width - 1)) + "…";
}

std::string pad_to_width(std::string_view text, size_t width) {
  std::string cell = truncate_to_width(text, width);
  return cell.append(width - get_display_width(cell), ' ');
}

std::string format_compact_count(double count) {
  return count > 0 && count < 0.05 ? "<0.1" : format_scaled(count, 1000, " kMGTP");
}

std::string format_compact_bytes(uint64_t bytes) {
  return format_scaled(static_cast<double>(bytes), 1024, "BKMGTP");
}

// Only an exact 0 or 1 is shown as 0% or 100%.
std::string format_percentage(double share) {
  if (share == 0 || share == 1) return share == 0 ? "0%" : "100%";
  if (share < 0.001 || share >= 0.995) return share < 0.5 ? "<0.1%" : ">99%";
  return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

std::string format_compact_duration(int64_t millis) {
  static constexpr std::array<std::pair<double, char>, 5> units{
      {{31'557'600e3, 'y'}, {86'400e3, 'd'}, {3600e3, 'h'}, {60e3, 'm'}, {1e3, 's'}}};
  for (const auto& [unit_millis, letter] : units) {
    const double value = static_cast<double>(millis) / unit_millis;
    if (std::abs(value) >= 1)
      return fmt::format("{:.{}f}{}", value, std::abs(value) < 9.95 ? 1 : 0, letter);
  }
  return fmt::format("{}ms", millis);
}

}  // namespace runnel
