// Graceful shutdown on SIGINT or SIGTERM, which reach every stage of a pipeline together.
//
// The first signal only requests the shutdown: a source closes its output, and the other stages
// drain their input to its end. At half of --stop-timeout a tool stops waiting for an unavailable
// service, and saves the rest of its input locally. That unblocks the stages upstream, so a tool
// stops waiting for adjacent stages only later, at three quarters. When the timeout expires, or at
// a second signal, the process exits at once.
#pragma once

#include <atomic>

#include "common/base/clock.hpp"
#include "common/base/event_fd.hpp"

namespace runnel {

// What a tool waits for during a shutdown: a service such as Kafka or HDFS, or an adjacent stage.
enum class ShutdownPhase { service, pipeline };

// Any thread may call it.
class ShutdownToken {
 public:
  explicit ShutdownToken(Duration timeout) : timeout_(timeout) {}

  // Returns the time of the first request, which is `now` if this is the first. Async-signal-safe.
  Clock::time_point request_shutdown(Clock::time_point now) noexcept;

  bool is_requested() const { return requested_at_.load(std::memory_order_relaxed) != never; }
  Duration get_timeout() const { return timeout_; }

  // The descriptor becomes readable at the first request, and stays readable.
  int get_descriptor() const { return wakeup_fd_.get_descriptor(); }

  // Returns `never` until a shutdown is requested.
  Clock::time_point get_deadline(ShutdownPhase phase) const;
  bool is_past_deadline(ShutdownPhase phase) const {
    return is_requested() && Clock::now() >= get_deadline(phase);
  }

  // Waits until `descriptor` is readable or `deadline` passes, but not past the deadline of
  // `phase`. A request during the wait ends it.
  void wait_for_descriptor(int descriptor, Clock::time_point deadline, ShutdownPhase phase) const;
  void sleep_for(Duration delay, ShutdownPhase phase) const {
    wait_for_descriptor(-1, Clock::now() + delay, phase);
  }

 private:
  Duration timeout_;
  std::atomic<Clock::time_point> requested_at_{never};
  EventFd wakeup_fd_;
};

// Forwards SIGINT and SIGTERM to `shutdown` while this object exists, and enforces the timeout. A
// process has at most one.
class ShutdownSignalHandler {
 public:
  explicit ShutdownSignalHandler(ShutdownToken& shutdown);
  ShutdownSignalHandler(const ShutdownSignalHandler&) = delete;
  ~ShutdownSignalHandler();
};

// A tool may also request its shutdown itself, for which this stays false.
bool has_received_stop_signal();

// Makes the process exit 75 after `timeout`, as the first signal does. Async-signal-safe.
void start_exit_timer(Duration timeout) noexcept;

// Ends the process by the default action of `signal`, so that the shell sees the cause.
[[noreturn]] void exit_with_signal(int signal) noexcept;

}  // namespace runnel
