#include "tools/ev-top/top.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/log/log.hpp"
#include "common/log/terminal.hpp"
#include "common/process/poller.hpp"
#include "common/stream/output.hpp"
#include "tools/ev-top/group_cells.hpp"
#include "tools/ev-top/report.hpp"
#include "tools/ev-top/screen.hpp"

namespace runnel::ev_top {
namespace {

constexpr Duration frame_interval{500};
constexpr size_t default_report_rows = 100;

class TopSession {
 public:
  TopSession(StageContext& context, const TopOptions& options)
      : context_(context),
        options_(options),
        aggregator_(options.group_by),
        view_(aggregator_, options.sort_key),
        reader_(context, options.reader),
        is_live_view_enabled_(!options.is_json && !options.is_report_only &&
                              Screen::is_supported()) {
    if (!options.expected_path) return;
    const std::string& path = *options.expected_path;
    const Table table = Table::parse_csv(path, Table::read_text(path),
                                         ExpectedGroups::get_key_column(options.group_by));
    for (const std::string& warning : table.warnings) log::warning("{}", warning);
    aggregator_.set_expected_groups(ExpectedGroups::parse_table(table, options.group_by));
  }

  void run_event_loop() {
    context_.exit_if_check_only();
    context_.control.taps.select_input();
    context_.counters.disable_mark_summary();  // the report already lists the marks
    try {
      while (!has_quit_ && reader_.read_block(get_idle_options())) {
        aggregate_block();
        update_screen();
      }
    } catch (const BrokenPipeError&) {
      throw;  // stdout has no reader for a report
    } catch (const Error&) {
      if (has_records()) print_report();  // report the records read before the error
      throw;
    }
    print_report();
  }

 private:
  IdleOptions get_idle_options() const {
    if (!screen_)
      return {.deadline = is_live_view_enabled_ && has_records() ? next_frame_ : never,
              .watch_stdout = true};
    return {.deadline = next_frame_, .wakeup_fd = keyboard_poller_.get_descriptor()};
  }

  bool has_records() const { return aggregator_.get_totals().events > 0; }

  int64_t get_elapsed_seconds() const {
    return std::chrono::floor<std::chrono::seconds>(Clock::now() - start_).count();
  }

  void aggregate_block() {
    if (!has_records()) start_ = Clock::now();
    const int64_t now_millis = get_epoch_millis();
    const int64_t current_second = get_elapsed_seconds();
    while (const Record* record = reader_.read_next_record()) {
      context_.counters.count_passed(record->get_error());
      aggregator_.add_record(*record, now_millis, current_second);
    }
  }

  // The live view is shown from the first record on, while the job is in the foreground. It closes
  // at the first stop signal, because a second signal would exit without restoring the terminal.
  void update_screen() {
    if (context_.shutdown.is_requested()) {
      is_live_view_enabled_ = false;
      close_screen();
    }
    if (!is_live_view_enabled_ || !has_records()) return;
    if (screen_ && !Screen::is_terminal_acquired()) {
      close_screen();
      has_quit_ = ::isatty(STDOUT_FILENO) == 0;  // the terminal has hung up
    }
    const bool has_key_presses = screen_ && handle_keys(*screen_);
    if (!has_key_presses && Clock::now() < next_frame_) return;
    next_frame_ = Clock::now() + frame_interval;
    if (!screen_ && terminal::is_foreground(STDOUT_FILENO)) open_screen();
    if (screen_ && !has_quit_)
      screen_->draw_frame(view_.render_frame(Screen::get_frame_size(), get_elapsed_seconds()));
  }

  // Returns true if any key was pressed.
  bool handle_keys(const Screen& screen) {
    const std::vector<Key> keys = screen.read_keys();
    for (const Key key : keys) view_.handle_key(key);
    has_quit_ = std::ranges::count(keys, Key::quit) > 0;
    return !keys.empty();
  }

  void open_screen() {
    try {
      keyboard_poller_.add_descriptor(screen_.emplace().get_descriptor());
    } catch (const FatalError& error) {
      screen_.reset();
      is_live_view_enabled_ = false;
      log::warning("live view disabled: {}; the report is printed at the end of input or on Ctrl-C",
                   error.what());
    }
  }

  void close_screen() {
    if (!screen_) return;
    keyboard_poller_.remove_descriptor(screen_->get_descriptor());
    screen_.reset();
  }

  void print_report() {
    close_screen();
    const size_t max_width =
        ::isatty(STDOUT_FILENO) == 1 ? terminal::get_size(STDOUT_FILENO).width : SIZE_MAX;
    const std::string text =
        options_.is_json ? format_json_report(aggregator_, view_.get_sort_key(),
                                              options_.max_rows.value_or(SIZE_MAX))
                         : format_text_report(aggregator_, view_.get_sort_key(),
                                              options_.max_rows.value_or(default_report_rows),
                                              get_elapsed_seconds(), max_width);
    Output output(context_);
    if (!text.empty()) output.write_line(std::string_view(text).substr(0, text.size() - 1));
    output.flush_buffer();
  }

  StageContext& context_;
  const TopOptions& options_;
  GroupAggregator aggregator_;
  LiveView view_;
  // Watches the keyboard of `screen_`. The reader needs a wakeup_fd that is never reopened, and a
  // new Screen opens /dev/tty again after each suspension.
  Poller keyboard_poller_;
  RecordReader reader_;
  bool is_live_view_enabled_;
  bool has_quit_ = false;
  std::optional<Screen> screen_;
  Clock::time_point start_;
  Clock::time_point next_frame_;
};

}  // namespace

void run_top(StageContext& context, const TopOptions& options) {
  use_utf8_locale();
  TopSession(context, options).run_event_loop();
}

}  // namespace runnel::ev_top
