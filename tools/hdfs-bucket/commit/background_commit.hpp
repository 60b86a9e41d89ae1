// Runs one commit at a time on the executor's thread pool, so that the main thread continues to
// read input during an upload.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <future>
#include <utility>

#include "common/base/event_fd.hpp"
#include "tools/hdfs-bucket/commit/storage_executor.hpp"

namespace runnel::hdfs_bucket {

class BackgroundCommit {
 public:
  explicit BackgroundCommit(StorageExecutor& executor) : executor_(executor) {}
  BackgroundCommit(const BackgroundCommit&) = delete;
  // A task still runs here only if the main thread has failed. It may finish, but must not delay
  // the exit by retrying through an outage.
  ~BackgroundCommit() {
    if (!is_started()) return;
    executor_.cancel_retries();
    result_.wait();
  }

  // The descriptor is readable while is_done().
  int get_descriptor() const { return wakeup_fd_.get_descriptor(); }
  bool is_started() const { return result_.valid(); }
  bool is_done() const { return is_done_; }

  // Requires !is_started().
  void start_task(std::function<void()> task) {
    result_ = executor_.get_thread_pool().submit_task([this, task = std::move(task)] {
      try {
        task();
      } catch (...) {
        error_ = std::current_exception();
      }
      is_done_ = true;
      wakeup_fd_.notify_waiters();
    });
  }

  // Waits for the task, and rethrows its exception. Afterwards another task can be started.
  void wait_for_task() {
    result_.get();
    is_done_ = false;
    wakeup_fd_.reset_counter();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  StorageExecutor& executor_;
  EventFd wakeup_fd_;
  std::atomic<bool> is_done_ = false;
  std::exception_ptr error_;
  std::future<void> result_;
};

}  // namespace runnel::hdfs_bucket
