// The thread that reports on a running tool. It logs stalls and the summaries that are due, logs
// the metrics on SIGUSR1, updates the metrics file, accepts the clients of the control socket, and
// shows progress on a terminal.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <thread>

#include "common/base/event_fd.hpp"
#include "common/control/control_server.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"

namespace runnel {

class MetricsReporter {
 public:
  // Construct it before any other thread starts, so that all threads inherit the blocked SIGUSR1.
  // Throws a FatalError if `metrics_file` cannot be written.
  MetricsReporter(StageContext& context, std::optional<std::string> metrics_file);
  MetricsReporter(const MetricsReporter&) = delete;
  // Writes the file a last time.
  ~MetricsReporter();

 private:
  void run_event_loop();
  void log_due_messages();
  void log_awaited_input();
  void write_file(std::span<const MetricSample> samples) const;
  void try_write_file(std::span<const MetricSample> samples) const noexcept;

  StageContext& context_;
  std::optional<std::string> metrics_file_;
  File signal_fd_;
  EventFd exit_fd_;
  control::ControlServer control_server_;
  Poller poller_;
  std::thread thread_;
};

}  // namespace runnel
