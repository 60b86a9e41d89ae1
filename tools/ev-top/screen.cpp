#include "tools/ev-top/screen.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "common/base/error.hpp"
#include "common/log/terminal.hpp"

namespace runnel::ev_top {
namespace {

// One sixth of the terminal height, at most four lines, is reserved for messages.
constexpr size_t message_height_divisor = 6;
constexpr size_t max_message_lines = 4;

constexpr std::string_view cursor_down = "\033D";  // keeps the column; scrolls at the last line
constexpr std::string_view save_cursor = "\0337";
constexpr std::string_view restore_cursor = "\0338";
constexpr std::string_view disable_wrapping = "\x1b[?7l";
constexpr std::string_view enable_wrapping = "\x1b[?7h";
constexpr std::string_view reset_style = "\x1b[m";

std::string apply_style(const ViewLine& line, bool has_colour) {
  using Style = ViewLine::Style;
  std::string text;
  if (line.is_selected) text += "\x1b[7m";
  if (line.has_errors && has_colour) text += "\x1b[31m";
  if (line.style == Style::bold) text += "\x1b[1m";
  if (line.style == Style::heading) text += "\x1b[1;4m";
  if (line.style == Style::faint) text += "\x1b[2m";
  return text.append(line.text).append(reset_style);
}

// This is a global because the SIGTSTP handler reads it.
termios saved_terminal_modes;

// Async-signal-safe. Restores the modes only in the foreground: otherwise the shell controls the
// terminal and has already set its modes.
void restore_terminal() {
  const std::string_view erase_sequence = terminal::erase_to_screen_end;
  std::ignore = ::write(STDOUT_FILENO, erase_sequence.data(), erase_sequence.size());
  if (terminal::is_foreground(STDOUT_FILENO))
    ::tcsetattr(STDOUT_FILENO, TCSANOW, &saved_terminal_modes);
}

// SA_RESETHAND has restored the default action, so raising the signal again suspends the process.
void handle_sigtstp(int signal) {
  const int saved_errno = errno;
  restore_terminal();
  std::raise(signal);
  errno = saved_errno;
}

}  // namespace

bool Screen::is_supported() {
  return ::isatty(STDIN_FILENO) == 0 && terminal::supports_escapes(STDOUT_FILENO);
}

bool Screen::is_terminal_acquired() { return terminal::is_in_raw_mode(STDOUT_FILENO); }

Screen::Screen()
    : keyboard_("/dev/tty", O_RDONLY | O_NONBLOCK),
      display_(File::duplicate_descriptor(STDOUT_FILENO, "stdout")) {
  if (::tcgetattr(STDOUT_FILENO, &saved_terminal_modes) != 0)
    throw_system_error("cannot read the terminal attributes of stdout");
  struct sigaction action{};
  action.sa_handler = handle_sigtstp;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGTSTP, nullptr, &saved_sigtstp_action_);
  if (saved_sigtstp_action_.sa_handler != SIG_IGN) ::sigaction(SIGTSTP, &action, nullptr);
  termios modes = saved_terminal_modes;
  // ISIG stays set, so that Ctrl-C and Ctrl-Z still signal the whole pipeline.
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  ::tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
}

Screen::~Screen() {
  if (is_terminal_acquired()) restore_terminal();
  ::sigaction(SIGTSTP, &saved_sigtstp_action_, nullptr);
}

std::vector<Key> Screen::read_keys() const {
  std::array<char, 4096> bytes;
  const ssize_t size = ::read(get_descriptor(), bytes.data(), bytes.size());
  std::vector<Key> keys;
  for (std::string_view input(bytes.data(), std::max<ssize_t>(size, 0)); !input.empty();)
    keys.push_back(consume_key(input));
  return keys;
}

ViewSize Screen::get_frame_size() {
  const auto [width, height] = terminal::get_size(STDOUT_FILENO);
  const size_t reserved_lines = 1 + std::min(height / message_height_divisor, max_message_lines);
  return {width, height > reserved_lines ? height - reserved_lines : 1};
}

// Uses a single write, so that no message is interleaved with the frame. The line of the cursor
// stays empty, because programs other than Runnel's do not erase it before they write.
void Screen::draw_frame(const std::vector<ViewLine>& lines) const {
  const bool has_colour = terminal::should_use_colour(STDOUT_FILENO);
  std::string frame(terminal::erase_to_line_end);
  for (size_t i = 0; i < lines.size(); ++i) frame += cursor_down;
  frame += fmt::format("\x1b[{}A{}{}", lines.size(), save_cursor, disable_wrapping);
  for (const ViewLine& line : lines) {
    frame += "\r\n";
    // A non-empty line is padded to the full width, so it needs no erase sequence.
    if (line.text.empty()) frame += terminal::erase_to_line_end;
    if (&line == &lines.back()) frame += terminal::erase_to_screen_end;
    frame += apply_style(line, has_colour);
  }
  display_.write_bytes(frame.append(restore_cursor).append(enable_wrapping));
}

}  // namespace runnel::ev_top
