#include "common/process/thread_pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace runnel {
namespace {

// The state of one run_in_parallel() call. A worker may start after that call has returned; it then
// finds no index left, and does not use `task`.
struct ParallelLoop {
  const std::function<void(size_t)>* task = nullptr;
  size_t task_count = 0;
  std::mutex mutex;
  std::condition_variable call_ended;
  size_t next_index = 0;
  size_t running_count = 0;
  std::exception_ptr first_error;

  void run_remaining_calls() {
    std::unique_lock lock(mutex);
    while (next_index < task_count && !first_error) {
      const size_t index = next_index++;
      ++running_count;
      lock.unlock();
      std::exception_ptr error;
      try {
        (*task)(index);
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      if (!first_error) first_error = error;
      if (--running_count == 0) call_ended.notify_all();
    }
  }
};

}  // namespace

struct ThreadPool::State {
  std::mutex mutex;  // guards all below
  std::condition_variable queue_changed;
  std::deque<std::packaged_task<void()>> queue;
  std::vector<std::thread> threads;
  size_t busy_count = 0;
  bool is_closed = false;

  void run_worker() {
    for (std::unique_lock lock(mutex);;) {
      queue_changed.wait(lock, [this] { return is_closed || !queue.empty(); });
      if (is_closed) return;
      std::packaged_task<void()> task = std::move(queue.front());
      queue.pop_front();
      ++busy_count;
      lock.unlock();
      task();
      task = {};
      lock.lock();
      --busy_count;
    }
  }
};

ThreadPool::ThreadPool(size_t max_threads, ExitPolicy exit_policy)
    : max_threads_(max_threads), exit_policy_(exit_policy), state_(std::make_shared<State>()) {}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->is_closed = true;
    state_->queue.clear();
  }
  state_->queue_changed.notify_all();
  for (std::thread& thread : state_->threads) {
    exit_policy_ == ExitPolicy::join ? thread.join() : thread.detach();
  }
}

std::future<void> ThreadPool::submit_task(std::function<void()> task) {
  std::packaged_task<void()> packaged_task(std::move(task));
  std::future<void> result = packaged_task.get_future();
  const std::scoped_lock lock(state_->mutex);
  if (state_->is_closed) return result;  // a running task submits while the destructor joins it
  if (state_->threads.size() <
      std::min(max_threads_, state_->busy_count + state_->queue.size() + 1)) {
    state_->threads.emplace_back(&State::run_worker, state_);
  }
  state_->queue.push_back(std::move(packaged_task));
  state_->queue_changed.notify_one();
  return result;
}

size_t ThreadPool::get_queue_size() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->queue.size();
}

void ThreadPool::run_in_parallel(size_t task_count, size_t max_concurrency,
                                 const std::function<void(size_t)>& task) {
  const auto loop = std::make_shared<ParallelLoop>();
  loop->task = &task;
  loop->task_count = task_count;
  // Workers wait for this lock, so none calls `task` before a failure to start one is recorded.
  std::unique_lock lock(loop->mutex);
  try {
    for (size_t worker = 1; worker < std::min(task_count, max_concurrency); ++worker) {
      submit_task([loop] { loop->run_remaining_calls(); });
    }
  } catch (...) {
    loop->first_error = std::current_exception();
  }
  lock.unlock();
  loop->run_remaining_calls();
  lock.lock();
  loop->call_ended.wait(lock, [&] { return loop->running_count == 0; });
  if (loop->first_error) std::rethrow_exception(loop->first_error);
}

}  // namespace runnel
