#include "tools/hdfs-bucket/commit/publisher.hpp"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {

namespace {

constexpr size_t min_step_file_count = 4;
constexpr size_t max_step_file_count = 256;
constexpr Duration target_step_duration = std::chrono::seconds(1);
// With more, the input waits for the oldest bundle, so that the queue stays bounded.
constexpr size_t max_bundle_count = 64;

}  // namespace

Publisher::Publisher(StageContext& context, const Destination& destination,
                     StorageExecutor& executor, StreamId writer_id,
                     const std::optional<WatermarkOptions>& watermark_options)
    : destination_(destination),
      executor_(executor),
      writer_id_(writer_id),
      quarantined_file_counter_(context.metrics.register_counter(
          {"files_quarantined_total", "Files that their directory refused"})),
      commit_log_(
          *destination.storage, executor,
          {.writer_id = writer_id,
           .publish_callback = [this](const std::string& path) { handle_published_file(path); },
           .loss_callback =
               [&context](const DataLoss& loss) { context.data_loss.report_loss(loss); }}),
      bundle_queue_(*destination.storage, executor, commit_log_, writer_id) {
  if (watermark_options)
    marker_writer_.emplace(context, *destination.storage, executor, commit_log_,
                           *watermark_options);
}

void Publisher::handle_published_file(const std::string& path) {
  if (is_bundle_path(path)) return;
  if (is_quarantine_path(path)) quarantined_file_counter_.add_count(1);
  published_locations_.push_back(destination_.storage->format_location(path));
}

void Publisher::recover_abandoned_batches() {
  try {
    complete_recovery();
  } catch (const QuotaError& error) {
    log::debug("deferring the recovery: {}", error.what());
  } catch (const QuarantineError& error) {
    log::debug("deferring the recovery: {}", error.what());
  } catch (const AccessError& error) {
    if (!exists(destination_.login_marker)) throw;
    log::debug("deferring the recovery: {}", error.what());
  }
}

void Publisher::complete_recovery() {
  if (is_recovered_) return;
  commit_log_.open_log();
  if (!destination_.login_marker.empty()) File(destination_.login_marker, O_WRONLY | O_CREAT);
  for (const auto& scratch_directory : destination_.list_scratch_directories()) {
    while (const auto abandoned = StagingDirectory::adopt_abandoned_directory(scratch_directory)) {
      close_staging_directory(*abandoned);
    }
  }
  commit_log_.collect_garbage();
  bundle_queue_.adopt_all_bundles();
  is_recovered_ = true;
}

void Publisher::retire_streams(const std::vector<StreamId>& streams) {
  for (const StreamId stream : streams) commit_log_.retire_stream(stream);
}

void Publisher::unpack_files(size_t max_file_count, const std::filesystem::path& local_directory) {
  bundle_queue_.unpack_files(
      max_file_count, local_directory,
      [&](const CommitLog::BatchBuilder& build_batch) { commit_files(build_batch, {}); });
}

void Publisher::run_deferred_step(const std::filesystem::path& local_directory) {
  if (bundle_queue_.get_bundle_count() == 0) return;
  const Clock::time_point start_time = Clock::now();
  unpack_files(step_file_count_, local_directory);
  const auto duration = Clock::now() - start_time;
  if (duration < target_step_duration) step_file_count_ *= 2;
  if (duration > 2 * target_step_duration) step_file_count_ /= 2;
  step_file_count_ = std::clamp(step_file_count_, min_step_file_count, max_step_file_count);
}

void Publisher::finish_deferred_work(const std::filesystem::path& local_directory) {
  complete_recovery();
  while (has_deferred_work() && !executor_.is_cancelled()) {
    unpack_files(max_step_file_count / 2, local_directory);
  }
  if (!has_deferred_work()) return;
  log::warning("the next start publishes the files of {} in {}",
               format_count(bundle_queue_.get_bundle_count(), "bundle"),
               destination_.storage->format_location(bundles_directory));
}

CommitBatch Publisher::compress_files(CommitBatch batch) {
  const auto is_uncompressed = [](const ClosedFile& file) { return file.codec == Codec::none; };
  if (std::ranges::all_of(batch.files, is_uncompressed)) return batch;
  const size_t thread_count =
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, max_compression_threads);
  executor_.get_thread_pool().run_in_parallel(batch.files.size(), thread_count, [&](size_t i) {
    ClosedFile& file = batch.files[i];
    executor_.retry_local_write(
        [&] { file.local_path = compress_file(file.local_path, file.codec); });
  });
  return batch;
}

void Publisher::commit_files(const CommitLog::BatchBuilder& build_batch,
                             const BatchOrigins& origins) {
  const auto add_sources = [&](WatermarkState& state) {
    state.add_known_sources(origins.source_ids, get_epoch_millis());
  };
  if (marker_writer_) {
    marker_writer_->commit_files(build_batch, origins.event_times, add_sources);
  } else {
    commit_log_.commit_files(build_batch, add_sources);
  }
}

void Publisher::advance_watermark(const BacklogPollResult& poll_result,
                                  const std::filesystem::path& local_directory) {
  marker_writer_.value().advance_watermark(
      poll_result, local_directory, [&](auto& due_directories) {
        if (!destination_.is_local) bundle_queue_.remove_incomplete_directories(due_directories);
      });
}

void Publisher::commit_staged_batch(Batch& batch, const AckSender& ack_sender, bool may_defer) {
  const auto build_batch = [&](const Positions& published) {
    CommitBatch files = compress_files(batch.build_commit_batch(published));
    files.is_stream_live = [&](StreamId stream) {
      return stream == writer_id_ || ack_sender.is_stream_connected(stream);
    };
    // A local file system creates files too fast for a bundle to help.
    if (destination_.is_local || !may_defer) return files;
    return bundle_queue_.pack_scattered_files(std::move(files), batch.get_directory());
  };
  commit_files(build_batch, batch.get_origins());
  std::filesystem::remove_all(batch.get_directory());
  bundle_queue_.update_queue();
  while (bundle_queue_.get_bundle_count() > max_bundle_count) {
    unpack_files(max_step_file_count, batch.get_directory().parent_path());
  }
}

void Publisher::close_staging_directory(const StagingDirectory& staging_directory) {
  const StreamId writer_id = staging_directory.get_writer_id();
  for (const auto& directory : staging_directory.list_batch_directories()) {
    const CommitBatch recovered = Batch::recover_cursorless_files(directory, writer_id);
    const auto build_batch = [&](const Positions& published) {
      return recovered.is_unpublished(published) ? compress_files(recovered) : CommitBatch();
    };
    if (recovered.files.empty() || !recovered.is_unpublished(get_published_positions())) continue;
    log::info("publishing {} that an earlier run left",
              format_count(recovered.files.size(), "file"));
    commit_files(build_batch, {});
  }
  // The batches are removed first. Once the writer's stream has left the commit log, a recovery
  // would publish them again.
  staging_directory.remove_batches();
  commit_log_.retire_writer(writer_id);
  commit_log_.collect_garbage();
  staging_directory.remove_directory();
}

void Publisher::forget_source(uint64_t source_id) {
  complete_recovery();
  const auto source = get_watermarks().source_watermarks.find(source_id);
  if (source == get_watermarks().source_watermarks.end()) {
    return log::warning("--forget-source: the commit log has no watermark of source {:016x}",
                        source_id);
  }
  const std::string description = describe_source(source->second);
  commit_log_.commit_files(
      [](const Positions&) { return CommitBatch(); },
      [&](WatermarkState& state) { state.source_watermarks.erase(source_id); });
  log::info("{} no longer blocks _SUCCESS", description);
}

std::vector<std::string> Publisher::take_published_locations() {
  std::ranges::sort(published_locations_, {}, [](const std::string& location) {
    return std::pair(location.ends_with(success_marker_suffix), std::string_view(location));
  });
  return std::exchange(published_locations_, {});
}

}  // namespace runnel::hdfs_bucket
