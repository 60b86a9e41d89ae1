#include "common/cli/metrics_reporter.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/cli/progress_bar.hpp"
#include "common/log/log.hpp"
#include "common/metrics/prometheus.hpp"

namespace runnel {
namespace {

// A tool registers its own metrics as it starts, so the first update follows soon.
constexpr Duration first_update_delay{250};
constexpr Duration update_interval{5000};
constexpr Duration check_interval{2000};
constexpr Duration terminal_interval{250};
constexpr Duration idle_message_delay{2000};

// The files of one directory are scraped together, so the file's name is the label `stage`.
// Pipelines with a directory each may use the same names, so that is a label too.
std::string format_metrics_file(const std::filesystem::path& file,
                                std::vector<MetricSample> samples) {
  samples.push_back({"updated_timestamp_seconds", "When this file was written",
                     static_cast<double>(get_epoch_millis()) / 1000});
  prepend_labels(samples, {{"tool", std::string(log::get_tool_name())},
                           {"stage", file.stem()},
                           {"directory", absolute(file).lexically_normal().parent_path()}});
  return format_prometheus_text(samples);
}

void log_samples(std::span<const MetricSample> samples) {
  std::string line;
  for (const MetricSample& sample : samples) {
    if (!sample.labels.empty()) break;
    line += fmt::format("{}{}={}", line.empty() ? "" : " ", sample.name, sample.value);
  }
  log::write_message(log::Level::error, line);  // the user requested it, so -q does not hide it
}

// A blocked signal that is read from a signalfd interrupts no system call, and is delivered even if
// the parent process had it ignored.
File create_signal_fd(int signal) {
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  File file(::signalfd(-1, &signals, SFD_CLOEXEC), "a signalfd");
  if (!file) throw_system_error("cannot create {}", file.get_name());
  return file;
}

}  // namespace

MetricsReporter::MetricsReporter(StageContext& context, std::optional<std::string> metrics_file)
    : context_(context),
      metrics_file_(std::move(metrics_file)),
      signal_fd_(create_signal_fd(SIGUSR1)),
      control_server_(context),
      poller_{signal_fd_.get_descriptor(), exit_fd_.get_descriptor(),
              control_server_.get_descriptor()} {
  if (metrics_file_) write_file(context_.metrics.read_samples());
  thread_ = std::thread([this] {
    try {
      run_event_loop();
    } catch (const std::exception& error) {
      log::warning("metrics thread stopped: {}; stalls are not logged, SIGUSR1 is ignored{}",
                   error.what(),
                   metrics_file_ ? ", and " + *metrics_file_ + " is no longer updated" : "");
    }
  });
}

MetricsReporter::~MetricsReporter() {
  exit_fd_.notify_waiters();
  thread_.join();
  if (metrics_file_) try_write_file(context_.metrics.read_samples());
}

void MetricsReporter::run_event_loop() {
  const bool shows_progress =
      ::isatty(STDERR_FILENO) == 1 && log::is_level_enabled(log::Level::info);
  const Clock::time_point start = Clock::now();
  Clock::time_point next_update = metrics_file_ ? start + first_update_delay : never;
  ProgressBar progress_bar;
  for (;;) {
    const Poller::Events& events = poller_.wait_until(std::min(
        next_update, Clock::now() + (shows_progress ? terminal_interval : check_interval)));
    log_due_messages();
    // After a failure the client stays in the backlog, so the socket is ignored for one wait.
    const int control_descriptor = control_server_.get_descriptor();
    const bool has_failed =
        events.is_readable(control_descriptor) && !control_server_.try_accept_client();
    poller_.set_interest(control_descriptor,
                         has_failed ? Poller::Interest::none : Poller::Interest::read);
    const bool is_signalled = events.is_readable(signal_fd_.get_descriptor());
    if (is_signalled) {
      signalfd_siginfo signal_info{};
      signal_fd_.read_bytes(reinterpret_cast<char*>(&signal_info), sizeof signal_info);
    }
    if (is_signalled || Clock::now() >= next_update) {
      const std::vector<MetricSample> samples = context_.metrics.read_samples();
      try_write_file(samples);
      if (metrics_file_) next_update = Clock::now() + update_interval;
      if (is_signalled) log_samples(samples);
    }
    if (events.is_readable(exit_fd_.get_descriptor())) return;
    if (!shows_progress) continue;
    progress_bar.update_progress(context_.progress.read_size, context_.progress.total_size);
    if (Clock::now() >= start + idle_message_delay) log_awaited_input();
  }
}

void MetricsReporter::log_due_messages() {
  const Clock::time_point now = Clock::now();
  context_.stalls.log_stalls(now);
  context_.data_loss.log_pending_losses(now);
  context_.counters.log_summary_if_due(now);
  log::flush_suppressed_warnings(now);
}

void MetricsReporter::log_awaited_input() {
  const std::string description = context_.progress.take_awaited_input();
  if (!description.empty() && context_.counters.get_received_count() == 0) {
    log::info("waiting for {}", description);
  }
}

void MetricsReporter::write_file(std::span<const MetricSample> samples) const {
  if (!metrics_file_) return;
  try {
    replace_file(*metrics_file_,
                 format_metrics_file(*metrics_file_, {samples.begin(), samples.end()}));
  } catch (const std::exception& error) {
    throw FatalError("--metrics-file: {}", error.what());
  }
}

// A failure to report metrics must not stop the records.
void MetricsReporter::try_write_file(std::span<const MetricSample> samples) const noexcept {
  try {
    write_file(samples);
  } catch (const std::exception& error) {
    log::write_rate_limited("metrics", "{}", error.what());
  }
}

}  // namespace runnel
