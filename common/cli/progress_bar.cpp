#include "common/cli/progress_bar.hpp"

#include <unistd.h>

#include <cstdio>

#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/log/terminal.hpp"

namespace runnel {
namespace {

constexpr size_t bar_width = 20;

bool can_draw_status() {
  return terminal::is_foreground(STDERR_FILENO) && !terminal::is_in_raw_mode(STDERR_FILENO);
}

void draw_status(std::string_view text) {
  const std::string_view truncated = text.substr(0, terminal::get_size(STDERR_FILENO).width - 1);
  std::fputs(fmt::format("{}{}\r", terminal::erase_to_line_end, truncated).c_str(), stderr);
}

// "[#####.....] 50%  120 MiB/s  0:07 left"
std::string format_progress(uint64_t read_size, uint64_t total_size, Clock::duration elapsed) {
  const double rate =
      static_cast<double>(read_size) / std::chrono::duration<double>(elapsed).count();
  const auto remaining_seconds =
      static_cast<uint64_t>(static_cast<double>(total_size - read_size) / rate);
  return fmt::format("[{:.<{}}] {:2}%  {:.1f} MiB/s  {}:{:02} left",
                     std::string(bar_width * read_size / total_size, '#'), bar_width,
                     100 * read_size / total_size, rate / mebibyte, remaining_seconds / 60,
                     remaining_seconds % 60);
}

}  // namespace

void ProgressBar::update_progress(uint64_t read_size, uint64_t total_size) {
  if (read_size == 0 || read_size >= total_size) return erase_progress();
  const Clock::duration elapsed = Clock::now() - start_;
  if (elapsed < std::chrono::seconds(1)) return;
  if (!terminal::supports_escapes(STDERR_FILENO) || !can_draw_status()) return;
  draw_status(
      fmt::format("{}: {}", log::get_tool_name(), format_progress(read_size, total_size, elapsed)));
  is_visible_ = true;
}

void ProgressBar::erase_progress() {
  if (std::exchange(is_visible_, false) && can_draw_status()) draw_status("");
}

}  // namespace runnel
