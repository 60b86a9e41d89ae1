// Keeps scattered files from delaying a batch. HDFS creates few files a second, and a batch commits
// only when all its records are stored. So its scattered files are stored as one bundle, which the
// batch's entry publishes as _runnel/bundles/WRITER-SECOND-ID. They are unpacked between batches.
//
// - A bundle is a stream in the commit log, with its ID, and a file's index is its position. So any
//   writer may unpack it, and each file is published once.
// - A bundle is removed before its stream is retired, so the stream is live while the bundle
// exists.
// - Only its owner can read a bundle, and it has no file of an encryption zone below the root.
//
// One thread at a time may use it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/hdfs-bucket/commit/bundle.hpp"
#include "tools/hdfs-bucket/commit/commit_log.hpp"
#include "tools/hdfs-bucket/commit/scatter_detector.hpp"

namespace runnel::hdfs_bucket {

class BundleQueue {
 public:
  // Commits a batch through `commit_log`.
  using CommitFunction = std::function<void(const CommitLog::BatchBuilder&)>;

  BundleQueue(Storage& storage, StorageExecutor& executor, CommitLog& commit_log,
              StreamId writer_id)
      : storage_(storage), executor_(executor), commit_log_(commit_log), writer_id_(writer_id) {}

  // Replaces the scattered files of `batch` with a bundle, which is created in `local_directory`.
  CommitBatch pack_scattered_files(CommitBatch batch, const std::filesystem::path& local_directory);

  // Queues all bundles of the root.
  void adopt_all_bundles() { list_bundles(true); }
  // Call after a commit. Queues this writer's new bundle, and now and then those of dead writers.
  void update_queue();

  size_t get_bundle_count() const { return queued_names_.size(); }

  // Publishes the next `max_file_count` files of the oldest bundle. The queue must not be empty.
  void unpack_files(size_t max_file_count, const std::filesystem::path& local_directory,
                    const CommitFunction& commit_batch);

  // Removes those of `directories` that have unpublished files in any writer's bundle. Call it
  // after CommitLog::refresh_head().
  void remove_incomplete_directories(std::vector<std::string>& directories);

 private:
  Storage::Listing list_bundles(bool adopts_all);
  std::vector<size_t> select_files_to_pack(const CommitBatch& batch);
  std::optional<std::vector<BundledFile>> read_bundle(const std::string& name);
  bool has_bundle(const std::string& name);

  Storage& storage_;
  StorageExecutor& executor_;
  CommitLog& commit_log_;
  StreamId writer_id_;
  ScatterDetector scatter_detector_;
  Clock::time_point next_listing_time_;
  std::set<std::string> queued_names_;
  std::string open_name_;  // the bundle that is being unpacked
  std::vector<BundledFile> open_files_;
  std::map<std::string, std::vector<std::string>> directories_by_bundle_;  // one for each file
};

}  // namespace runnel::hdfs_bucket
