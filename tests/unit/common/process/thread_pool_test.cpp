#include "common/process/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <latch>
#include <vector>

#include "common/base/error.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("a pool reuses its thread, and a future rethrows its task's exception") {
  ThreadPool pool(1);
  int observed_count = 0;
  const auto count_task = [&] {
    thread_local int task_count = 0;
    observed_count = ++task_count;
  };
  pool.submit_task(count_task).get();
  CHECK_THROWS_AS(pool.submit_task([] { throw FatalError("failed"); }).get(), FatalError);
  pool.submit_task(count_task).get();
  CHECK(observed_count == 2);
}

TEST_CASE("a parallel loop runs its calls concurrently, and each index once") {
  ThreadPool pool(8);
  std::latch all_started(4);
  std::vector<std::atomic<int>> call_counts(100);
  pool.run_in_parallel(call_counts.size(), 4, [&](size_t index) {
    if (index < 4) all_started.arrive_and_wait();
    ++call_counts[index];
  });
  CHECK(std::count(call_counts.begin(), call_counts.end(), 1) == 100);
}

TEST_CASE("a parallel loop inside a task of a full pool completes, and stops at an exception") {
  ThreadPool pool(1);
  size_t call_count = 0;
  std::future<void> result = pool.submit_task([&] {
    pool.run_in_parallel(10, 4, [&](size_t index) {
      ++call_count;
      if (index == 2) throw FatalError("failed");
    });
  });
  CHECK_THROWS_AS(result.get(), FatalError);
  CHECK(call_count == 3);
}

TEST_CASE("a detaching pool does not wait for a running task, and discards queued ones") {
  std::promise<void> release;
  std::future<void> running;
  std::future<void> queued;
  {
    ThreadPool pool(1, ThreadPool::ExitPolicy::detach);
    const auto started = std::make_shared<std::latch>(1);
    running = pool.submit_task([started, released = release.get_future().share()] {
      started->count_down();
      released.wait();
    });
    started->wait();
    queued = pool.submit_task([] {});
    CHECK(pool.get_queue_size() == 1);
  }
  CHECK_THROWS_AS(queued.get(), std::future_error);
  release.set_value();
  running.get();
}

}  // namespace runnel::test
