// Runs storage calls: with retries during an outage, and concurrently on persistent threads,
// because writing even one byte to HDFS can take half a second. Any thread may call it.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "common/process/shutdown.hpp"
#include "common/process/stall.hpp"
#include "common/process/thread_pool.hpp"

namespace runnel::hdfs_bucket {

class StorageExecutor {
 public:
  // An outage is reported to `stalls` unless that is null. Its messages name `root_location`.
  StorageExecutor(const ShutdownToken& shutdown, size_t max_threads, StallMonitor* stalls = nullptr,
                  std::string root_location = "")
      : shutdown_(shutdown),
        stalls_(stalls),
        root_location_(std::move(root_location)),
        thread_pool_(max_threads) {}

  ThreadPool& get_thread_pool() { return thread_pool_; }

  // Retries `operation` with exponential backoff on RetryableError. Throws TemporaryError if it
  // fails while is_cancelled().
  void retry_with_backoff(const std::function<void()>& operation);

  // The same for an operation on staged files, whose disk may be full or read-only.
  void retry_local_write(const std::function<void()>& operation);

  // While this is set, an AccessError is retried too, until an operator has fixed its cause.
  void set_access_retry(bool is_enabled) { retries_access_errors_ = is_enabled; }

  void sleep_for(Duration delay) const { shutdown_.sleep_for(delay, ShutdownPhase::service); }

  // True after cancel_retries(), and after the shutdown deadline for services.
  bool is_cancelled() const {
    return is_cancelled_ || shutdown_.is_past_deadline(ShutdownPhase::service);
  }
  void cancel_retries() { is_cancelled_ = true; }

 private:
  void report_outage(std::string_view cause, Clock::time_point start_time, bool& is_waiting);
  void leave_outage(bool has_recovered);

  const ShutdownToken& shutdown_;
  StallMonitor* stalls_;
  std::string root_location_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> retries_access_errors_ = false;
  std::mutex outage_mutex_;  // guards the next two, so that all threads share one report
  size_t waiting_call_count_ = 0;
  std::optional<StallWatch> outage_watch_;
  ThreadPool thread_pool_;
};

}  // namespace runnel::hdfs_bucket
