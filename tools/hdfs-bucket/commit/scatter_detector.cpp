#include "tools/hdfs-bucket/commit/scatter_detector.hpp"

#include <algorithm>
#include <cstdlib>

#include "common/storage/storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

using SmallFiles = std::vector<const ClosedFile*>;

constexpr uint64_t recent_batch_count = 8;
constexpr int64_t max_current_offset_ms = int64_t{60} * 60 * 1000;
// A sign of health that more files have does not distinguish them from the scattered ones.
constexpr ptrdiff_t max_exempt_file_count = 64;

uint64_t find_median_record_count(SmallFiles files) {
  const auto median = files.begin() + std::ssize(files) / 2;
  std::ranges::nth_element(files, median, {}, &ClosedFile::record_count);
  return (*median)->record_count;
}

std::map<std::string_view, size_t> count_files_by_sender(const SmallFiles& files) {
  std::map<std::string_view, size_t> file_counts;
  for (const ClosedFile* file : files) ++file_counts[file->sender];
  return file_counts;
}

// Clears the element of `is_scattered` for each of `files` that `is_healthy`, if at most
// `max_file_count` are.
template <class Predicate>
void exempt_files(const SmallFiles& files, std::vector<bool>& is_scattered, Predicate is_healthy,
                  ptrdiff_t max_file_count = max_exempt_file_count) {
  if (std::ranges::count_if(files, is_healthy) > max_file_count) return;
  for (size_t i = 0; i < files.size(); ++i) {
    if (is_healthy(files[i])) is_scattered[i] = false;
  }
}

}  // namespace

std::vector<bool> ScatterDetector::select_scattered_files(const SmallFiles& small_files,
                                                          int64_t now_ms) {
  std::vector<bool> is_scattered(small_files.size(), true);
  if (small_files.size() >= min_scattered_file_count) {
    const auto is_current = [&](const ClosedFile* file) {
      return file->event_time_ms != 0 &&
             std::abs(file->event_time_ms - now_ms) <= max_current_offset_ms;
    };
    const auto is_recent = [&](const ClosedFile* file) {
      return recent_directories_.contains(get_parent_path(file->path));
    };
    const uint64_t median_record_count = find_median_record_count(small_files);
    const auto file_counts = count_files_by_sender(small_files);
    exempt_files(small_files, is_scattered, is_current);
    exempt_files(small_files, is_scattered, is_recent);
    exempt_files(small_files, is_scattered, [&](const ClosedFile* file) {
      return file->record_count >= 4 * median_record_count;
    });
    exempt_files(small_files, is_scattered, [&](const ClosedFile* file) {
      return file_counts.at(file->sender) < min_scattered_file_count;
    });
    // Many senders that each write their own directory, batch after batch, are healthy too.
    exempt_files(
        small_files, is_scattered,
        [&](const ClosedFile* file) { return is_current(file) && is_recent(file); }, PTRDIFF_MAX);
  }
  if (std::ranges::count(is_scattered, true) < ptrdiff_t{min_scattered_file_count}) {
    is_scattered.assign(small_files.size(), false);
  }
  ++batch_count_;
  for (const ClosedFile* file : small_files) {
    recent_directories_[get_parent_path(file->path)] = batch_count_;
  }
  std::erase_if(recent_directories_, [&](const auto& directory) {
    return directory.second + recent_batch_count <= batch_count_;
  });
  return is_scattered;
}

}  // namespace runnel::hdfs_bucket
