// The sink. It appends records to the current batch, and rolls that batch: all its files are closed
// and committed together in the background, while the next batch fills. The sources get their acks
// after the commit.
#pragma once

#include <memory>
#include <optional>

#include "common/delivery/ack_sender.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/output.hpp"
#include "tools/hdfs-bucket/commit/background_commit.hpp"
#include "tools/hdfs-bucket/commit/publisher.hpp"
#include "tools/hdfs-bucket/destination.hpp"
#include "tools/hdfs-bucket/path_resolver.hpp"
#include "tools/hdfs-bucket/sender_monitor.hpp"
#include "tools/hdfs-bucket/source_announcer.hpp"
#include "tools/hdfs-bucket/text_row_encoder.hpp"
#include "tools/hdfs-bucket/watermark/backlog_poller.hpp"

namespace runnel::hdfs_bucket {

enum class FileFormat { text, records };

struct BucketWriterOptions {
  DestinationOptions destination;
  PathOptions path;
  std::optional<Duration> complete_after;  // if unset, no _SUCCESS is written
  std::optional<Duration> forget_after;
  std::vector<uint64_t> forgotten_source_ids;
  FileFormat format = FileFormat::text;
  // 0 disables a limit.
  uint64_t roll_size = 128 * mebibyte;
  uint64_t roll_count = 0;
  Duration roll_interval = std::chrono::seconds(60);
};

class BucketWriter {
 public:
  // Recovers the batches of crashed writers.
  BucketWriter(StageContext& context, const BucketWriterOptions& options);

  void add_record(Record& record);
  IdleOptions get_idle_options();
  void process_events();

  // Publishes the remaining records. Throws if any stay unpublished.
  void finish_input();

 private:
  const StagingDirectory& get_staging_directory();
  const FileSet::OpenFile& stage_record(Record& record, StreamPosition origin);
  FileAttributes inspect_first_record(const Record& record, std::string_view stem);
  void flush_cursorless_records();
  bool wait_for_commit_or_stop();
  void roll_unless_stopping();
  void roll_batch();
  void receive_retired_streams();
  void start_background_commit();
  void finish_background_commit();
  void run_storage_operation(const std::function<void()>& operation);

  const BucketWriterOptions& options_;
  std::optional<WatermarkOptions> watermark_options_;  // with --complete-after
  const ShutdownToken& shutdown_;
  RecordCounters& counters_;
  AgeGauge& commit_age_gauge_;
  AgeGauge& event_time_gauge_;
  Counter& published_file_counter_;
  Destination destination_;
  StorageExecutor executor_;
  PathResolver path_resolver_;
  TextRowEncoder row_encoder_;
  SenderMonitor sender_monitor_;
  Output output_;
  StreamId writer_id_;
  std::optional<StagingDirectory> staging_directory_;  // lazy, so that a failed start leaves none
  FileSyncer syncer_;
  AckSender ack_sender_;
  SourceAnnouncer source_announcer_;
  std::optional<BacklogPoller> backlog_poller_;  // with --complete-after
  Positions published_positions_;                // the main thread's copy
  std::unique_ptr<Batch> batch_;
  uint64_t batch_count_ = 0;
  Clock::time_point roll_time_ = never;
  Clock::time_point flush_time_;  // of the records without cursors, if the input stays busy
  bool is_roll_deferred_ = false;
  bool has_input_ended_ = false;
  std::optional<TemporaryError> abort_error_;  // once it is set, no storage call is made
  bool has_rolled_cursorless_records_ = false;
  std::vector<StreamPosition> pending_acks_;  // sent when the rolled batch is committed
  std::vector<StreamId> retired_streams_;     // passed to the next commit

  // While a background commit runs, only it may use these two. Its destructor waits for it.
  Publisher publisher_;
  std::unique_ptr<Batch> rolled_batch_;
  BackgroundCommit background_commit_{executor_};
  Poller poller_{ack_sender_.get_descriptor(), background_commit_.get_descriptor()};
};

}  // namespace runnel::hdfs_bucket
