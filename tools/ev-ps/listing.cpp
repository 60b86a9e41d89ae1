#include "tools/ev-ps/listing.hpp"

#include <unistd.h>

#include "common/base/text.hpp"
#include "common/log/terminal.hpp"
#include "common/process/poller.hpp"
#include "tools/ev-ps/reports.hpp"

namespace runnel::ev_ps {
namespace {

constexpr Duration sample_interval = std::chrono::seconds(1);

// Overwrites the screen from its top, with as many lines of `text` as fit.
std::string format_frame(std::string_view text) {
  const size_t height = terminal::get_size(STDOUT_FILENO).height;
  std::vector<std::string_view> lines = split_text(text, '\n');
  lines.pop_back();
  if (lines.size() >= height && height > 1) {
    lines.resize(height - 1);
    lines.back() = "… give a process id to see only its pipeline";
  }
  std::string frame = "\x1b[H";
  for (const std::string_view line : lines)
    frame.append(terminal::erase_to_line_end).append(line).append("\n");
  return frame.append(terminal::erase_to_screen_end);
}

}  // namespace

void print_pipelines(StageContext& context, const ListingOptions& options) {
  const File output = File::duplicate_descriptor(STDOUT_FILENO, "stdout");
  const bool redraws_screen =
      options.is_repeated && !options.is_json && terminal::supports_escapes(STDOUT_FILENO);
  Poller poller;
  poller.watch_shutdown(context.shutdown);
  poller.watch_stdout();
  if (redraws_screen) output.write_bytes("\x1b[H\x1b[2J");
  Clock::time_point previous_time = Clock::now();
  std::vector<Pipeline> previous = take_snapshot(options.pids);
  do {
    const bool needs_rates = options.is_repeated || !previous.empty();
    while (needs_rates && Clock::now() < previous_time + sample_interval) {
      if (context.shutdown.is_requested()) return;
      poller.wait_until(previous_time + sample_interval);
    }
    const Clock::time_point time = Clock::now();
    const std::vector<Pipeline> snapshot = take_snapshot(options.pids);
    std::vector<Pipeline> pipelines = snapshot;
    compute_rates(pipelines, previous, std::chrono::duration<double>(time - previous_time).count());
    const std::string text = options.is_json
                                 ? format_json(pipelines)
                                 : format_table(pipelines, terminal::get_size(STDOUT_FILENO).width);
    const bool needs_separator = options.is_repeated && !options.is_json;
    output.write_bytes(redraws_screen ? format_frame(text) : text + (needs_separator ? "\n" : ""));
    previous = snapshot;
    previous_time = time;
  } while (options.is_repeated && !context.shutdown.is_requested());
}

}  // namespace runnel::ev_ps
