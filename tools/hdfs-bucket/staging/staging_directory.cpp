#include "tools/hdfs-bucket/staging/staging_directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"

namespace runnel::hdfs_bucket {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_subdirectories(const fs::path& parent) {
  std::vector<fs::path> directories;
  for (const auto& entry : fs::directory_iterator(parent)) {
    if (entry.is_directory()) directories.push_back(entry.path());
  }
  std::ranges::sort(directories);
  return directories;
}

std::optional<StreamId> parse_writer_id(const fs::path& directory) {
  return parse_integer<StreamId>(directory.filename().string(), 16);
}

// This lock serializes the creation, adoption and removal of staging directories, so that no writer
// adopts one that is not locked yet, or is partly removed.
File lock_scratch_directory(const fs::path& scratch) {
  File scratch_lock(scratch / "lock", O_RDWR | O_CREAT);
  scratch_lock.acquire_lock();
  return scratch_lock;
}

}  // namespace

StagingDirectory::StagingDirectory(fs::path directory)
    : directory_(std::move(directory)), lock_(directory_ / "lock", O_RDWR | O_CREAT) {}

StagingDirectory StagingDirectory::create_for_writer(const fs::path& scratch, StreamId writer_id) {
  const File scratch_lock = lock_scratch_directory(scratch);
  const fs::path directory = scratch / fmt::format("{:016x}", writer_id);
  create_directories_durably(directory, 0700);  // a target directory may be that restrictive
  StagingDirectory staging_directory(directory);
  staging_directory.lock_.acquire_lock();
  return staging_directory;
}

std::optional<StagingDirectory> StagingDirectory::adopt_abandoned_directory(
    const fs::path& scratch) {
  const File scratch_lock = lock_scratch_directory(scratch);
  for (const fs::path& directory : list_subdirectories(scratch)) {
    // Skips a directory that another program or user has created.
    if (!parse_writer_id(directory) || ::access(directory.c_str(), W_OK) != 0) continue;
    if (StagingDirectory staging_directory(directory); staging_directory.lock_.try_acquire_lock())
      return staging_directory;
  }
  return std::nullopt;
}

std::vector<fs::path> StagingDirectory::list_batch_directories() const {
  return list_subdirectories(directory_);
}

fs::path StagingDirectory::get_batch_directory(uint64_t batch_number) const {
  return directory_ / fmt::format("{:012}", batch_number);
}

StreamId StagingDirectory::get_writer_id() const { return parse_writer_id(directory_).value_or(0); }

void StagingDirectory::remove_batches() const {
  for (const fs::path& batch : list_batch_directories()) fs::remove_all(batch);
  sync_directory(directory_);
}

void StagingDirectory::remove_directory() const {
  const File scratch_lock = lock_scratch_directory(directory_.parent_path());
  fs::remove_all(directory_);
}

}  // namespace runnel::hdfs_bucket
