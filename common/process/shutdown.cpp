#include "common/process/shutdown.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string>

#include "common/base/error.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/process/poller.hpp"

namespace runnel {
namespace {

// timeout(1) and some supervisors signal a process and then its group. Signals within this interval
// count as one request.
constexpr Duration duplicate_signal_interval{200};

// A signal handler has no argument through which these could be passed.
std::atomic<ShutdownToken*> signal_target = nullptr;
std::atomic<Clock::time_point> first_signal_time = never;
std::string timeout_message;

void handle_stop_signal(int signal) {
  ShutdownToken* const shutdown = signal_target;
  if (shutdown == nullptr) return;  // the stage has finished, and the process is exiting
  const int saved_errno = errno;
  const Clock::time_point now = Clock::now();
  Clock::time_point first_signal = never;
  if (first_signal_time.compare_exchange_strong(first_signal, now)) {
    shutdown->request_shutdown(now);
    start_exit_timer(shutdown->get_timeout());
  } else if (now - first_signal > duplicate_signal_interval) {
    exit_with_signal(signal);
  }
  errno = saved_errno;
}

void handle_timeout(int /*signal*/) {
  [[maybe_unused]] const auto written =
      ::write(STDERR_FILENO, timeout_message.data(), timeout_message.size());
  ::_exit(static_cast<int>(ExitCode::temporary_failure));
}

void set_signal_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

Clock::time_point ShutdownToken::request_shutdown(Clock::time_point now) noexcept {
  Clock::time_point first_request = never;
  if (!requested_at_.compare_exchange_strong(first_request, now)) return first_request;
  wakeup_fd_.notify_waiters();
  return now;
}

Clock::time_point ShutdownToken::get_deadline(ShutdownPhase phase) const {
  if (!is_requested()) return never;
  return requested_at_.load() + timeout_ * (phase == ShutdownPhase::service ? 2 : 3) / 4;
}

void ShutdownToken::wait_for_descriptor(int descriptor, Clock::time_point deadline,
                                        ShutdownPhase phase) const {
  if (is_requested()) {
    wait_until_readable(descriptor, std::min(deadline, get_deadline(phase)));
  } else {
    wait_until_readable(descriptor, deadline, get_descriptor());
  }
}

ShutdownSignalHandler::ShutdownSignalHandler(ShutdownToken& shutdown) {
  timeout_message = fmt::format(
      "{}: could not finish within --stop-timeout={} of the signal; records may be undelivered\n",
      log::get_tool_name(), format_duration(shutdown.get_timeout()));
  first_signal_time = never;
  signal_target = &shutdown;
  set_signal_handler(SIGINT, handle_stop_signal);
  set_signal_handler(SIGTERM, handle_stop_signal);
  set_signal_handler(SIGALRM, handle_timeout);
  // write(2) then fails with EPIPE or EFBIG, which its caller can handle.
  set_signal_handler(SIGPIPE, SIG_IGN);
  set_signal_handler(SIGXFSZ, SIG_IGN);
}

ShutdownSignalHandler::~ShutdownSignalHandler() { signal_target = nullptr; }

bool has_received_stop_signal() { return first_signal_time.load() != never; }

void start_exit_timer(Duration timeout) noexcept {
  const itimerval timer{{}, {timeout.count() / 1000, timeout.count() % 1000 * 1000}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void exit_with_signal(int signal) noexcept {
  set_signal_handler(signal, SIG_DFL);
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  ::raise(signal);
  ::_exit(128 + signal);  // the kernel ignores signals that PID 1 sends to itself
}

}  // namespace runnel
