#include "tools/hdfs-bucket/staging/file_syncer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {
namespace {

// Each fsync(2) is a journal commit. For more paths than this, one syncfs(2) is cheaper, although
// it also writes the data of other programs.
constexpr size_t max_separate_sync_count = 64;

void sync_existing_paths(const std::set<std::string>& paths) {
  for (const std::string& path : paths) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT) continue;  // its batch is published
    if (descriptor < 0) throw_system_error("cannot open {} to sync it", path);
    const File file(descriptor, path);
    if (paths.size() > max_separate_sync_count) {
      if (::syncfs(descriptor) != 0) throw_system_error("cannot sync the file system of {}", path);
      return;
    }
    file.sync_to_disk();
  }
}

}  // namespace

FileSyncer::~FileSyncer() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  condition_.notify_one();
  thread_.join();
}

void FileSyncer::schedule_sync(const std::filesystem::path& path) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { run_sync_loop(); });
  if (pending_paths_.empty()) condition_.notify_one();
  pending_paths_.insert(path.native());
}

void FileSyncer::throw_if_failed() {
  const std::scoped_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
}

void FileSyncer::run_sync_loop() {
  std::unique_lock lock(mutex_);
  for (;;) {
    condition_.wait(lock, [this] { return is_closing_ || !pending_paths_.empty(); });
    if (pending_paths_.empty()) return;
    condition_.wait_for(lock, sync_delay, [this] { return is_closing_; });
    const std::set<std::string> paths = std::exchange(pending_paths_, {});
    lock.unlock();
    try {
      sync_existing_paths(paths);
      lock.lock();
    } catch (const std::exception& error) {
      lock.lock();
      // No call of throw_if_failed() follows the destructor.
      if (is_closing_) log::error("{}", error.what());
      error_ = std::current_exception();
    }
  }
}

}  // namespace runnel::hdfs_bucket
