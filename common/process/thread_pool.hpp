// Runs tasks in order of submission on up to `max_threads` threads. A thread starts only when a
// task finds none idle, and then lasts as long as the pool. Any thread may submit.
#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>

namespace runnel {

class ThreadPool {
 public:
  // What the destructor does with running tasks. It always discards those that are queued. `detach`
  // is for calls that cannot be cancelled and must not delay the exit; such a task must own all
  // that it uses.
  enum class ExitPolicy { join, detach };

  explicit ThreadPool(size_t max_threads, ExitPolicy exit_policy = ExitPolicy::join);
  ThreadPool(const ThreadPool&) = delete;
  ~ThreadPool();

  // The future holds what `task` throws. Destroying it does not wait.
  std::future<void> submit_task(std::function<void()> task);

  // The number of tasks that have not started.
  size_t get_queue_size() const;

  // Calls `task` with each index below `task_count`, at most `max_concurrency` at a time, and
  // returns when all calls have ended. After an exception no new call starts, and it is rethrown.
  // The calling thread takes part, so a task of this pool may call this without a deadlock.
  void run_in_parallel(size_t task_count, size_t max_concurrency,
                       const std::function<void(size_t)>& task);

 private:
  struct State;

  size_t max_threads_;
  ExitPolicy exit_policy_;
  std::shared_ptr<State> state_;  // shared with the threads, which may be detached
};

}  // namespace runnel
