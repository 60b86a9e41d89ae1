// All storage operations of one writer: recovery, compression, commits and _SUCCESS markers. One
// thread at a time may use it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process/stage_context.hpp"
#include "tools/hdfs-bucket/commit/bundle_queue.hpp"
#include "tools/hdfs-bucket/commit/commit_log.hpp"
#include "tools/hdfs-bucket/commit/success_marker_writer.hpp"
#include "tools/hdfs-bucket/destination.hpp"
#include "tools/hdfs-bucket/staging/batch.hpp"
#include "tools/hdfs-bucket/staging/staging_directory.hpp"

namespace runnel::hdfs_bucket {

class Publisher {
 public:
  static constexpr size_t max_compression_threads = 4;

  // Without `watermark_options`, no _SUCCESS is written.
  Publisher(StageContext& context, const Destination& destination, StorageExecutor& executor,
            StreamId writer_id, const std::optional<WatermarkOptions>& watermark_options);

  // Opens the commit log, and closes the staging directories that crashed writers have left. After
  // an AccessError that a wrong command line cannot have caused, this becomes deferred work.
  void recover_abandoned_batches();

  // Publishes `batch`, and removes its local files. If `may_defer`, its scattered files become
  // deferred work.
  void commit_staged_batch(Batch& batch, const AckSender& ack_sender, bool may_defer);

  // The next entry drops `streams`.
  void retire_streams(const std::vector<StreamId>& streams);

  // The deferred work is done in steps of about a second, so that it delays no batch for longer.
  // Temporary files are created in `local_directory`.
  bool has_deferred_work() const { return !is_recovered_ || bundle_queue_.get_bundle_count() > 0; }
  void run_deferred_step(const std::filesystem::path& local_directory);
  void finish_deferred_work(const std::filesystem::path& local_directory);

  // Does the recovery, if recover_abandoned_batches() has deferred it.
  void complete_recovery();

  // Publishes the cursorless records in `staging_directory`, removes its writer from the commit
  // log, and removes the directory.
  void close_staging_directory(const StagingDirectory& staging_directory);

  // Removes the watermark of `source_id` from the commit log, so that it blocks no directory.
  void forget_source(uint64_t source_id);

  // See SuccessMarkerWriter::advance_watermark(). Requires --complete-after.
  void advance_watermark(const BacklogPollResult& poll_result,
                         const std::filesystem::path& local_directory);

  const WatermarkState& get_watermarks() const { return commit_log_.get_watermarks(); }
  const Positions& get_published_positions() const { return commit_log_.get_published_positions(); }

  // Returns the locations of the files published since the previous call: sorted, with _SUCCESS
  // markers last.
  std::vector<std::string> take_published_locations();

 private:
  void commit_files(const CommitLog::BatchBuilder& build_batch, const BatchOrigins& origins);
  CommitBatch compress_files(CommitBatch batch);
  void unpack_files(size_t max_file_count, const std::filesystem::path& local_directory);
  void handle_published_file(const std::string& path);

  const Destination& destination_;
  StorageExecutor& executor_;
  StreamId writer_id_;
  Counter& quarantined_file_counter_;
  bool is_recovered_ = false;
  size_t step_file_count_ = 8;  // adapts to the speed of the storage
  std::vector<std::string> published_locations_;
  CommitLog commit_log_;
  BundleQueue bundle_queue_;
  std::optional<SuccessMarkerWriter> marker_writer_;
};

}  // namespace runnel::hdfs_bucket
