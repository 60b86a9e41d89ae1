#include "tools/hdfs-bucket/commit/storage_executor.hpp"

#include "common/storage/storage.hpp"
#include "tests/support/unit_test.hpp"
#include "tools/hdfs-bucket/commit/background_commit.hpp"

namespace runnel::hdfs_bucket {

TEST_CASE("only a RetryableError from storage is retried") {
  const ShutdownToken shutdown(std::chrono::seconds(60));
  StorageExecutor executor(shutdown, 1);
  int attempt_count = 0;
  const auto fail_twice = [&] {
    if (++attempt_count == 1) throw RetryableError("no response");
    throw NotADirectoryError("day is a file");
  };
  CHECK_THROWS_AS(executor.retry_with_backoff(fail_twice), NotADirectoryError);
  CHECK(attempt_count == 2);
}

TEST_CASE("an AccessError is retried only while the source can wait") {
  const ShutdownToken shutdown(std::chrono::seconds(60));
  StorageExecutor executor(shutdown, 1);
  executor.set_access_retry(true);
  int attempt_count = 0;
  const auto refuse_login = [&] {
    if (++attempt_count == 2) executor.set_access_retry(false);
    throw AccessError("the login is refused");
  };
  CHECK_THROWS_AS(executor.retry_with_backoff(refuse_login), AccessError);
  CHECK(attempt_count == 2);
}

TEST_CASE("a storage call gets one attempt after the shutdown deadline") {
  ShutdownToken shutdown(std::chrono::seconds(4));
  shutdown.request_shutdown(Clock::now() - std::chrono::seconds(2));
  StorageExecutor executor(shutdown, 1);
  int attempt_count = 0;
  const auto fail_call = [&] {
    ++attempt_count;
    throw RetryableError("nn1: no response");
  };
  CHECK_THROWS_AS(executor.retry_with_backoff(fail_call), TemporaryError);
  CHECK(attempt_count == 1);
  CHECK(test::throws_error_containing("--stop-timeout=4s expired while waiting for nn1",
                                      [&] { executor.retry_with_backoff(fail_call); }));
}

TEST_CASE("background commits run on a persistent thread, and rethrow their errors") {
  const ShutdownToken shutdown(std::chrono::seconds(60));
  StorageExecutor executor(shutdown, 1);
  BackgroundCommit commit(executor);
  thread_local int thread_task_count = 0;
  int task_count = 0;
  commit.start_task([] {
    ++thread_task_count;
    throw FatalError("commit failed");
  });
  CHECK_THROWS_AS(commit.wait_for_task(), FatalError);
  CHECK((!commit.is_started() && !commit.is_done()));
  commit.start_task([&] { task_count = ++thread_task_count; });
  commit.wait_for_task();
  CHECK(task_count == 2);
  CHECK(thread_task_count == 0);
}

TEST_CASE("destroying a background commit cancels its retries, and waits for it") {
  const ShutdownToken shutdown(std::chrono::seconds(60));
  StorageExecutor executor(shutdown, 1);
  bool has_failed = false;
  BackgroundCommit(executor).start_task([&] {
    try {
      executor.retry_with_backoff([] { throw RetryableError("no response"); });
    } catch (const TemporaryError&) {
      has_failed = true;
    }
  });
  CHECK(has_failed);
}

}  // namespace runnel::hdfs_bucket
