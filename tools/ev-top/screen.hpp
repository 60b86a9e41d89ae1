// Terminal input and output for the live view. Keys are read from /dev/tty, because stdin carries
// the records.
//
// Upstream stages write their messages to the same terminal, and the alternate screen would discard
// them. A frame is therefore a multi-line status line (see terminal.hpp): it is drawn downward from
// the cursor, and the cursor returns to its start. A message overwrites the frame, and the next
// frame starts below that message.
#pragma once

#include <csignal>
#include <vector>

#include "common/base/file.hpp"
#include "tools/ev-top/live_view.hpp"

namespace runnel::ev_top {

class Screen {
 public:
  // Returns true if stdout is a terminal that supports escape sequences and stdin is not a
  // terminal.
  static bool is_supported();

  // Disables line buffering and echo. Throws SystemError if the terminal cannot be opened. Only one
  // Screen can exist at a time.
  Screen();
  Screen(const Screen&) = delete;
  // Erases the frame and restores the terminal modes.
  ~Screen();

  // Returns false after the job has been suspended. The caller must then create a new Screen once
  // the job is in the foreground again.
  static bool is_terminal_acquired();

  // The descriptor becomes readable when a key is pressed.
  int get_descriptor() const { return keyboard_.get_descriptor(); }
  std::vector<Key> read_keys() const;

  // Returns the terminal size minus the lines that keep the latest messages visible.
  static ViewSize get_frame_size();
  void draw_frame(const std::vector<ViewLine>& lines) const;

 private:
  File keyboard_;
  File display_;
  struct sigaction saved_sigtstp_action_{};
};

}  // namespace runnel::ev_top
