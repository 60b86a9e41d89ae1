// Publishes each record exactly once, with any number of writers that may crash or stall at any
// point.
//
//   _runnel/log/NUMBER                 entries; the newest one, the head, is the whole state
//   _runnel/drafts/ID                  entries that have no number yet
//   _runnel/uploads/NAME               files that are not published yet; see UploadStore
//   _runnel/applied/NUMBER             an empty directory for each entry whose files were published
//
// A batch is committed when an entry that lists its uploads gets the next number, which one
// Storage::create_if_absent() call decides. Any writer can then apply the entry, that is, publish
// and delete its uploads. The invariants are:
//
// - The head is applied before the next entry is drafted, so older entries have no pending work.
// - If the head covers any record of a batch, the batch is rebuilt without those records.
// - An upload is deleted only through an entry. Its writer either sees that entry, or loses the
//   race for that number.
// - After writing a draft, a writer checks that the head is unchanged. Pruning selects the old
//   entries, then deletes all drafts, and then deletes those entries. So a stalled writer cannot
//   append with a number that was pruned.
// - A stream leaves the log when its source retires it. So a writer publishes records of a stream
//   that the head lacks only if no later run of the source can have retired it.
// - Readers may move or delete published files. So a missing file counts as lost only while its
//   entry is the head and is not marked as applied.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "common/process/data_loss.hpp"
#include "common/storage/storage.hpp"
#include "tools/hdfs-bucket/commit/commit_entry.hpp"
#include "tools/hdfs-bucket/commit/storage_executor.hpp"
#include "tools/hdfs-bucket/commit/upload_store.hpp"
#include "tools/hdfs-bucket/staging/commit_batch.hpp"

namespace runnel::hdfs_bucket {

class CommitLog {
 public:
  // Returns the files of a batch, without the records at or below `published`.
  using BatchBuilder = std::function<CommitBatch(const Positions& published)>;

  // Modifies the watermarks in the entry that publishes the batch. It is called for each draft.
  using WatermarkUpdate = std::function<void(WatermarkState&)>;

  struct Options {
    StreamId writer_id;
    // Called for each file that this writer makes visible, from one thread at a time.
    std::function<void(const std::string& path)> publish_callback;
    size_t min_retained_entries = 8;  // pruning starts at three times this number
    // Called from the thread that applies the head. It may be empty.
    std::function<void(const DataLoss&)> loss_callback;
    Duration quarantine_grace_period = std::chrono::seconds(5);  // see UploadStore::publish_upload
  };

  CommitLog(Storage& storage, StorageExecutor& executor, Options options)
      : storage_(storage),
        executor_(executor),
        options_(std::move(options)),
        upload_store_(storage, executor, options_.writer_id, options_.publish_callback) {}

  // Applies the head and deletes stale drafts. Throws if the root is not writable.
  void open_log();

  // Reads and applies the head.
  void refresh_head();

  // These are from the last head that this writer has applied.
  const Positions& get_published_positions() const { return head_.positions; }
  const WatermarkState& get_watermarks() const { return head_.watermarks; }

  // Returns when all records of `build_batch` are published, by this writer or by another, or are
  // discarded because CommitBatch::is_stream_live is false.
  void commit_files(const BatchBuilder& build_batch, const WatermarkUpdate& update_watermarks = {});

  // Declares that `writer_id` will never commit again. The next entry drops its stream and deletes
  // its uploads.
  void retire_writer(StreamId writer_id) { retired_writers_.insert(writer_id); }

  // Declares that the source of `stream` will never send it again. The next entry drops it.
  void retire_stream(StreamId stream) { retired_streams_.insert(stream); }

  // Appends an entry only if there are orphaned uploads, or retired writers or streams.
  void collect_garbage();

 private:
  using Uploads = UploadStore::Uploads;

  uint64_t fetch_head_number();
  void apply_head();
  void verify_head(const Uploads& unconfirmed_uploads);
  void sweep_tombstones(bool includes_recent);
  void remove_file(const std::string& path);
  Positions find_skipped_positions(const CommitBatch& batch,
                                   std::set<StreamId>& discarded_streams) const;
  bool are_pending(const Uploads& uploads) const;
  std::set<std::string> find_orphaned_uploads(const Uploads& retained_uploads) const;
  std::optional<CommitEntry> build_next_entry(const CommitBatch& batch, const Uploads& uploads,
                                              const WatermarkUpdate& update_watermarks) const;
  bool try_append_entry(const CommitEntry& entry);
  void remove_drafts();
  void prune_entries();

  Storage& storage_;
  StorageExecutor& executor_;
  Options options_;
  UploadStore upload_store_;
  bool was_opened_ = false;
  bool has_seen_other_writer_ = false;  // an entry was appended by another since open_log()
  bool is_head_verified_ = false;
  uint64_t head_number_ = 0;
  CommitEntry head_;
  Storage::Listing entry_listing_;
  Storage::Listing upload_listing_;  // the uploads that remain after the head is applied
  std::set<StreamId> retired_writers_;
  std::set<StreamId> retired_streams_;
};

}  // namespace runnel::hdfs_bucket
