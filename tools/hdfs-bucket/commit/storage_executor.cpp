#include "tools/hdfs-bucket/commit/storage_executor.hpp"

#include "common/base/error.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/process/retry_policy.hpp"
#include "common/storage/local/local_storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

// A first failure is often a race with another writer, so it is retried at once, without a message.
constexpr RetryPolicy storage_retry_policy{
    .initial_delay = Duration(100), .max_delay = Duration(3000), .immediate_retry_count = 1};

}  // namespace

void StorageExecutor::retry_with_backoff(const std::function<void()>& operation) {
  const Clock::time_point start_time = Clock::now();
  bool is_waiting = false;
  const auto run_attempt = [&] {
    try {
      operation();
    } catch (const AccessError& error) {
      if (!retries_access_errors_) throw;
      throw RetryableError("{}", error.what());
    }
  };
  const auto wait_before_retry = [&](const RetryableError& error, Duration delay) {
    if (is_cancelled()) {
      throw TemporaryError("half of --stop-timeout={} expired while waiting for {}",
                           format_duration(shutdown_.get_timeout()), error.what());
    }
    // An attempt that has timed out is an outage, even if it is the first.
    if (delay == Duration::zero() && Clock::now() < start_time + StallMonitor::report_delay) return;
    report_outage(error.what(), start_time, is_waiting);
    sleep_for(delay);
  };
  try {
    storage_retry_policy.retry_with_backoff(run_attempt, wait_before_retry);
  } catch (...) {
    if (is_waiting) leave_outage(false);
    throw;
  }
  if (is_waiting) leave_outage(true);
}

void StorageExecutor::retry_local_write(const std::function<void()>& operation) {
  retry_with_backoff([&] {
    try {
      operation();
    } catch (const SystemError& error) {
      throw_if_local_refusal(error.get_errno(), error.what());
      throw;
    } catch (const std::filesystem::filesystem_error& error) {
      throw_if_local_refusal(error.code().value(), error.what());
      throw;
    }
  });
}

// The first message comes at once, because a wrong address looks like an outage.
void StorageExecutor::report_outage(std::string_view cause, Clock::time_point start_time,
                                    bool& is_waiting) {
  const std::string description = cause.starts_with(root_location_)
                                      ? std::string(cause)
                                      : fmt::format("{}: {}", root_location_, cause);
  const std::scoped_lock lock(outage_mutex_);
  if (!std::exchange(is_waiting, true) && waiting_call_count_++ == 0) {
    log::warning("waiting for {}", description);
    if (stalls_ != nullptr && !outage_watch_) outage_watch_.emplace(*stalls_);
  } else {
    log::debug("still waiting for {}", description);
  }
  if (outage_watch_) outage_watch_->begin_wait(description, start_time);
}

void StorageExecutor::leave_outage(bool has_recovered) {
  const std::scoped_lock lock(outage_mutex_);
  if (--waiting_call_count_ > 0 || !has_recovered) return;
  if (outage_watch_) outage_watch_->end_wait();
  log::info("storage is available again");
}

}  // namespace runnel::hdfs_bucket
