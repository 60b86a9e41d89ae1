#include "tools/hdfs-bucket/commit/success_marker_writer.hpp"

#include <mutex>

#include "common/base/environment.hpp"
#include "common/base/filesystem.hpp"

namespace runnel::hdfs_bucket {
namespace {

// Aborts a commit whose plan WatermarkTracker::apply_plan() has rejected.
struct WatermarkConflict : Error {
  WatermarkConflict() : Error(ExitCode::failure, "another writer has changed the watermarks") {}
};

std::string get_parent_directory(const ClosedFile& file) {
  return file.path.substr(0, file.path.rfind('/'));
}

std::string get_marker_path(std::string directory) {
  return directory.append(success_marker_suffix);
}

}  // namespace

SuccessMarkerWriter::SuccessMarkerWriter(StageContext& context, Storage& storage,
                                         StorageExecutor& executor, CommitLog& commit_log,
                                         const WatermarkOptions& options)
    : storage_(storage),
      executor_(executor),
      commit_log_(commit_log),
      tracker_(options, get_host_name()),
      reporter_(context, storage) {}

bool SuccessMarkerWriter::has_success_marker(const std::string& directory) {
  bool has_marker = false;
  executor_.retry_with_backoff([&] {
    // After a refusal, the commit log will quarantine the files of this directory.
    catch_path_refusal(
        [&] { has_marker = storage_.get_file_size(get_marker_path(directory)).has_value(); });
  });
  return has_marker;
}

std::set<std::string> SuccessMarkerWriter::find_completed_directories(const CommitBatch& batch) {
  std::set<std::string> completed_directories;
  const auto& open_directories = commit_log_.get_watermarks().open_directories;
  std::mutex mutex;
  executor_.get_thread_pool().run_in_parallel(
      batch.files.size(), storage_.get_max_concurrency(), [&](size_t i) {
        const ClosedFile& file = batch.files[i];
        const std::string directory = get_parent_directory(file);
        if (file.bucket_end_ms == 0 || open_directories.contains(directory) ||
            !has_success_marker(directory)) {
          return;
        }
        const std::scoped_lock lock(mutex);
        completed_directories.insert(directory);
      });
  return completed_directories;
}

void SuccessMarkerWriter::commit_files(const CommitLog::BatchBuilder& build_batch,
                                       const BatchEventTimes& times,
                                       const CommitLog::WatermarkUpdate& update_watermarks) {
  CommitBatch batch;
  std::set<std::string> completed_directories;
  std::map<std::string, int64_t> previously_open_directories;
  const auto build_batch_and_check_markers = [&](const Positions& published) {
    batch = build_batch(published);
    completed_directories = find_completed_directories(batch);
    previously_open_directories = commit_log_.get_watermarks().open_directories;
    return batch;
  };
  commit_log_.commit_files(build_batch_and_check_markers, [&](WatermarkState& state) {
    // Another writer may have completed a directory since the check.
    for (const auto& [directory, end_ms] : previously_open_directories) {
      if (!state.open_directories.contains(directory)) completed_directories.insert(directory);
    }
    for (const ClosedFile& file : batch.files) {
      const std::string directory = get_parent_directory(file);
      if (file.bucket_end_ms == 0 || completed_directories.contains(directory)) continue;
      state.add_open_directory(directory, file.bucket_end_ms);
    }
    state.add_batch_times(times, batch.last_positions);
    if (update_watermarks) update_watermarks(state);
  });
  for (const ClosedFile& file : batch.files) {
    const std::string directory = get_parent_directory(file);
    if (completed_directories.contains(directory))
      reporter_.report_late_records(directory, file.record_count, file.sender);
  }
}

void SuccessMarkerWriter::advance_watermark(const BacklogPollResult& poll_result,
                                            const std::filesystem::path& local_directory,
                                            const DirectoryFilter& filter_directories) {
  for (;;) {
    commit_log_.refresh_head();
    WatermarkPlan plan = tracker_.plan_update(commit_log_.get_watermarks(),
                                              commit_log_.get_published_positions(), poll_result);
    if (filter_directories && !plan.due_directories.empty())
      filter_directories(plan.due_directories);
    if (!plan.should_commit || try_commit_plan(plan, local_directory))
      return reporter_.report_status(plan.status);
  }
}

bool SuccessMarkerWriter::try_commit_plan(const WatermarkPlan& plan,
                                          const std::filesystem::path& local_directory) {
  CommitBatch markers;
  for (const std::string& directory : plan.due_directories) {
    const auto local_path = local_directory / fmt::format("success-{}", markers.files.size());
    replace_file(local_path, "");
    markers.files.push_back({local_path, get_marker_path(directory)});
  }
  try {
    commit_log_.commit_files([&](const Positions&) { return markers; },
                             [&](WatermarkState& state) {
                               if (!tracker_.apply_plan(plan, state)) throw WatermarkConflict();
                             });
    return true;
  } catch (const WatermarkConflict&) {
    return false;
  }
}

}  // namespace runnel::hdfs_bucket
