// Formats text and numbers for table cells. No result contains a terminal control character.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace runnel {

// Sets LC_CTYPE to C.UTF-8. Runnel's text is UTF-8 in every locale, and the C library computes
// display widths from LC_CTYPE.
void use_utf8_locale();

// Like escape_unprintable(), but also escapes invisible characters, because some of them change the
// display order of a line.
std::string escape_for_display(std::string_view bytes);

// These take the output of escape_for_display(), and measure `width` in terminal columns.
size_t get_display_width(std::string_view text);
std::string_view consume_columns(std::string_view& text, size_t width);
// Both truncate with an ellipsis. pad_to_width() also pads shorter text on the right.
std::string truncate_to_width(std::string_view text, size_t width);
std::string pad_to_width(std::string_view text, size_t width);

std::string format_compact_count(double count);    // 999, 1.2k, 34M
std::string format_compact_bytes(uint64_t bytes);  // 999B, 1.2K, 34M
std::string format_percentage(double share);
std::string format_compact_duration(int64_t millis);  // 20ms, 1.5s, 12m, 3d

}  // namespace runnel
