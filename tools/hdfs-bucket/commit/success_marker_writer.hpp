// Stores the watermarks in the commit log, and publishes _SUCCESS in the directories that the
// WatermarkTracker finds due.
//
// _SUCCESS is published like any file, by a separate entry. All earlier entries are applied by
// then, so all files of the directory are visible, whichever writer wrote them and whichever
// crashed.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "tools/hdfs-bucket/commit/commit_log.hpp"
#include "tools/hdfs-bucket/watermark/watermark_reporter.hpp"
#include "tools/hdfs-bucket/watermark/watermark_tracker.hpp"

namespace runnel::hdfs_bucket {

class SuccessMarkerWriter {
 public:
  using DirectoryFilter = std::function<void(std::vector<std::string>& due_directories)>;

  SuccessMarkerWriter(StageContext& context, Storage& storage, StorageExecutor& executor,
                      CommitLog& commit_log, const WatermarkOptions& options);

  // Like CommitLog::commit_files(), and the entry also records `times` and the directories that
  // await _SUCCESS. Reports the records in a directory that has _SUCCESS already.
  void commit_files(const CommitLog::BatchBuilder& build_batch, const BatchEventTimes& times,
                    const CommitLog::WatermarkUpdate& update_watermarks = {});

  // Updates the watermarks from `poll_result`, and publishes _SUCCESS where it is due. The empty
  // files to upload are created in `local_directory`. `filter_directories` may remove due
  // directories whose files are committed but not visible yet; they stay open.
  void advance_watermark(const BacklogPollResult& poll_result,
                         const std::filesystem::path& local_directory,
                         const DirectoryFilter& filter_directories = {});

 private:
  bool has_success_marker(const std::string& directory);
  std::set<std::string> find_completed_directories(const CommitBatch& batch);
  bool try_commit_plan(const WatermarkPlan& plan, const std::filesystem::path& local_directory);

  Storage& storage_;
  StorageExecutor& executor_;
  CommitLog& commit_log_;
  WatermarkTracker tracker_;
  WatermarkReporter reporter_;
};

}  // namespace runnel::hdfs_bucket
