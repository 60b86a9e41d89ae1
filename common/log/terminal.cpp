#include "common/log/terminal.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/environment.hpp"

namespace runnel::terminal {

Size get_size(int descriptor) {
  winsize size{};
  ::ioctl(descriptor, TIOCGWINSZ, &size);
  const Size default_size;
  return {size.ws_col > 0 ? size.ws_col : default_size.width,
          size.ws_row > 0 ? size.ws_row : default_size.height};
}

bool supports_escapes(int descriptor) {
  return ::isatty(descriptor) == 1 && get_environment_variable("TERM").value_or("dumb") != "dumb";
}

bool should_use_colour(int descriptor) {
  return supports_escapes(descriptor) && !get_environment_variable("NO_COLOR");
}

bool is_foreground(int descriptor) { return ::tcgetpgrp(descriptor) == ::getpgrp(); }

bool is_in_raw_mode(int descriptor) {
  termios modes{};
  return is_foreground(descriptor) && ::tcgetattr(descriptor, &modes) == 0 &&
         (modes.c_lflag & ICANON) == 0;
}

std::string_view get_erase_sequence(int descriptor) {
  if (!supports_escapes(descriptor)) return "";
  return is_in_raw_mode(descriptor) ? erase_to_screen_end : erase_to_line_end;
}

}  // namespace runnel::terminal
