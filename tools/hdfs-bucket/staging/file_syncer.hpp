// Syncs the staged files of records that cannot be replayed, so that they survive a power failure.
// It works on its own thread, and at most once in `sync_delay`, so the input never waits for it.
#pragma once

#include <condition_variable>
#include <exception>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "common/base/clock.hpp"

namespace runnel::hdfs_bucket {

class FileSyncer {
 public:
  static constexpr Duration sync_delay{500};

  FileSyncer() = default;
  FileSyncer(const FileSyncer&) = delete;
  // Syncs the pending paths.
  ~FileSyncer();

  // Syncs the file or directory at `path` after at most `sync_delay`, unless it is removed by then.
  // All paths must be on one file system. Any thread may call it.
  void schedule_sync(const std::filesystem::path& path);

  // Throws the error of a failed sync. The kernel reports a write error only once, so a later sync
  // of the same file would succeed without the data.
  void throw_if_failed();

 private:
  void run_sync_loop();

  std::mutex mutex_;  // guards all members below
  std::condition_variable condition_;
  std::set<std::string> pending_paths_;
  std::exception_ptr error_;
  bool is_closing_ = false;
  std::thread thread_;  // starts with the first path
};

}  // namespace runnel::hdfs_bucket
