// Terminal properties, and how the stages of a pipeline share one terminal.
//
// A status line, or a frame of ev-top, leaves the cursor at its start. Every other write to a
// terminal first erases from the cursor on. The stages therefore need no other coordination.
#pragma once

#include <cstddef>
#include <string_view>

namespace runnel::terminal {

inline constexpr std::string_view erase_to_line_end = "\x1b[K";
// It moves one column right and back, because tmux treats an erase from the top left as `clear`.
inline constexpr std::string_view erase_to_screen_end = "\x1b[K\x1b[C\x1b[J\b";

struct Size {
  size_t width = 80;
  size_t height = 24;
};

// A dimension that the terminal does not report has its default value.
Size get_size(int descriptor);

// Whether `descriptor` is a terminal that interprets escape sequences.
bool supports_escapes(int descriptor);
bool should_use_colour(int descriptor);

// Whether this process group is in the terminal's foreground. Async-signal-safe.
bool is_foreground(int descriptor);
// Whether it is, and ev-top or a pager in it has turned off line editing. Async-signal-safe.
bool is_in_raw_mode(int descriptor);

// Returns what to write before any other text. It is empty if there can be no status line.
std::string_view get_erase_sequence(int descriptor);

}  // namespace runnel::terminal
