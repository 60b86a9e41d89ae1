#include "tools/hdfs-bucket/commit/commit_log.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr const char* log_directory = "_runnel/log";
constexpr const char* drafts_directory = "_runnel/drafts";
constexpr const char* applied_directory = "_runnel/applied";

// Writers of older entries did not mark them as applied.
constexpr int min_marked_entry_version = 3;

std::string format_entry_path(uint64_t number, const char* directory = log_directory) {
  return fmt::format("{}/{:020}", directory, number);
}

int64_t get_epoch_seconds() { return get_epoch_millis() / 1000; }

}  // namespace

void CommitLog::open_log() {
  const bool is_first_attempt = !std::exchange(was_opened_, true);
  // The read comes first. If the URL has the RPC port of HDFS, a common mistake, a read gets an
  // error response, whereas a write only loses its connection and would be retried forever.
  refresh_head();
  if (is_first_attempt) has_seen_other_writer_ = false;
  executor_.retry_with_backoff([&] {
    for (const char* directory : {log_directory, drafts_directory, uploads_directory}) {
      storage_.create_directory(directory);
    }
    // Creating a directory that exists needs no permission, so a new one tests it.
    const std::string probe_path = join_path(applied_directory, "probe-" + generate_random_id());
    storage_.create_directory(probe_path);
    storage_.remove_file(probe_path);
  });
  remove_drafts();
}

void CommitLog::collect_garbage() {
  commit_files([](const Positions&) { return CommitBatch(); });
  sweep_tombstones(true);
}

void CommitLog::commit_files(const BatchBuilder& build_batch,
                             const WatermarkUpdate& update_watermarks) {
  CommitBatch batch = build_batch(get_published_positions());
  Uploads uploads = upload_store_.upload_files(batch.files);
  std::set<StreamId> discarded_streams;
  for (;;) {
    refresh_head();
    const Positions skipped = find_skipped_positions(batch, discarded_streams);
    if (!batch.is_unpublished(skipped) || !are_pending(uploads)) {
      batch = build_batch(skipped);
      uploads = upload_store_.upload_files(batch.files);
      continue;
    }
    auto entry = build_next_entry(batch, uploads, update_watermarks);
    if (!entry) break;
    if (!try_append_entry(*entry)) continue;
    head_ = std::move(*entry);
    ++head_number_;
    is_head_verified_ = false;
    apply_head();
    prune_entries();
    break;
  }
  retired_writers_.clear();
  retired_streams_.clear();
  sweep_tombstones(false);
}

// Returns the published positions, and the maximum for each of `discarded_streams`. To those it
// adds the streams of `batch` that another writer may have published and then dropped. A source
// that is live after the head was read has no successor that could have retired them.
Positions CommitLog::find_skipped_positions(const CommitBatch& batch,
                                            std::set<StreamId>& discarded_streams) const {
  for (const auto& [stream, position] : batch.first_positions) {
    if (!has_seen_other_writer_ || !batch.is_stream_live) break;
    if (head_.positions.contains(stream) || batch.is_stream_live(stream)) continue;
    log::write_rate_limited("discarded stream",
                            "not publishing the unacknowledged records of stream {:016x}, because "
                            "its source has exited and another writer may have published them; "
                            "start the source again to replay the rest",
                            stream);
    discarded_streams.insert(stream);
  }
  Positions skipped = head_.positions;
  for (const StreamId stream : discarded_streams) skipped[stream] = UINT64_MAX;
  return skipped;
}

// Returns 0 if the log is empty.
uint64_t CommitLog::fetch_head_number() {
  entry_listing_ = storage_.list_files(log_directory);
  std::erase_if(entry_listing_,
                [](const auto& entry) { return !parse_integer<uint64_t>(entry.first); });
  return entry_listing_.empty() ? 0 : *parse_integer<uint64_t>(entry_listing_.rbegin()->first);
}

void CommitLog::refresh_head() {
  executor_.retry_with_backoff([&] {
    for (uint64_t number = fetch_head_number(); number != head_number_;
         number = fetch_head_number()) {
      const std::string path = format_entry_path(number);
      const auto text =
          number == 0 ? CommitEntry().serialize_entry() : storage_.read_file_if_exists(path);
      if (!text) continue;  // pruned after the listing
      head_ = CommitEntry::parse_entry(*text, storage_.format_location(path));
      head_number_ = number;
      has_seen_other_writer_ = true;
      is_head_verified_ = false;
      break;
    }
    upload_listing_ = storage_.list_files(uploads_directory);
  });
  apply_head();
}

// `upload_listing_` was taken after all uploads of the head were complete, so an upload that is
// missing from it has been published or deleted already.
void CommitLog::apply_head() {
  std::vector<std::string> pending_names;
  for (const auto& [name, size] : upload_listing_) {
    if (head_.publishes.contains(name) || head_.deletes.contains(name)) {
      pending_names.push_back(name);
    }
  }
  const Clock::time_point grace_deadline = Clock::now() + options_.quarantine_grace_period;
  Uploads unconfirmed_uploads = is_head_verified_ ? Uploads() : head_.publishes;
  std::mutex mutex;
  executor_.get_thread_pool().run_in_parallel(
      pending_names.size(), storage_.get_max_concurrency(), [&](size_t i) {
        const std::string& name = pending_names[i];
        const auto target = head_.publishes.find(name);
        if (target == head_.publishes.end()) return upload_store_.delete_upload(name);
        if (!upload_store_.publish_upload(name, target->second, grace_deadline)) return;
        const std::scoped_lock lock(mutex);
        unconfirmed_uploads.erase(name);
      });
  for (const std::string& name : pending_names) upload_listing_.erase(name);
  if (!is_head_verified_ && !head_.publishes.empty() && head_.version >= min_marked_entry_version) {
    verify_head(unconfirmed_uploads);
  }
  is_head_verified_ = true;
}

// Reports those of `unconfirmed_uploads` that no writer has published, and marks the head as
// applied.
void CommitLog::verify_head(const Uploads& unconfirmed_uploads) {
  const std::string marker_path = format_entry_path(head_number_, applied_directory);
  bool is_applied = false;
  if (!unconfirmed_uploads.empty()) {
    executor_.retry_with_backoff(
        [&] { is_applied = storage_.get_file_size(marker_path).has_value(); });
  }
  if (is_applied) return;
  std::vector<std::string> lost_paths;
  const std::vector<std::pair<std::string, std::string>> uploads(unconfirmed_uploads.begin(),
                                                                 unconfirmed_uploads.end());
  std::mutex mutex;
  executor_.get_thread_pool().run_in_parallel(
      uploads.size(), storage_.get_max_concurrency(), [&](size_t i) {
        if (!upload_store_.is_upload_lost(uploads[i].first, uploads[i].second)) return;
        const std::scoped_lock lock(mutex);
        lost_paths.push_back(uploads[i].second);
      });
  executor_.retry_with_backoff([&] {
    if (!lost_paths.empty() &&
        (storage_.get_file_size(marker_path) || fetch_head_number() != head_number_)) {
      lost_paths.clear();
    }
  });
  for (const std::string& path : lost_paths) {
    if (!options_.loss_callback) break;
    options_.loss_callback(
        {.source = storage_.format_location(get_parent_path(path)),
         .amount = 1,
         .unit = "file",
         .cause = "an upload was deleted between its commit and its publication; exclude _runnel "
                  "and .runnel-* from cleanup jobs"});
  }
  executor_.retry_with_backoff([&] { storage_.create_directory(marker_path); });
}

void CommitLog::sweep_tombstones(bool includes_recent) {
  for (const auto& [name, size] : upload_listing_) {
    if (!UploadStore::is_tombstone(name)) continue;
    if (includes_recent || UploadName::parse_name(name).is_expired()) {
      upload_store_.sweep_tombstone(name);
    }
  }
}

void CommitLog::remove_file(const std::string& path) {
  executor_.retry_with_backoff([&] { storage_.remove_file(path); });
}

bool CommitLog::are_pending(const Uploads& uploads) const {
  return std::ranges::all_of(
      uploads, [&](const auto& upload) { return upload_listing_.contains(upload.first); });
}

// Returns the uploads of this writer's earlier attempts, and those of retired or timed-out writers.
std::set<std::string> CommitLog::find_orphaned_uploads(const Uploads& retained_uploads) const {
  std::set<StreamId> live_writers;
  for (const auto& [name, size] : upload_listing_) {
    const UploadName upload = UploadName::parse_name(name);
    if (!upload.is_expired()) live_writers.insert(upload.writer_id);
  }
  std::set<std::string> orphaned_names;
  for (const auto& [name, size] : upload_listing_) {
    if (UploadStore::is_tombstone(name)) continue;
    const StreamId writer_id = UploadName::parse_name(name).writer_id;
    const bool is_orphaned =
        writer_id == options_.writer_id || retired_writers_.contains(writer_id) ||
        head_.dead_writers.contains(writer_id) || !live_writers.contains(writer_id);
    if (is_orphaned && !retained_uploads.contains(name)) orphaned_names.insert(name);
  }
  return orphaned_names;
}

// Returns nullopt if the entry would change nothing.
std::optional<CommitEntry> CommitLog::build_next_entry(
    const CommitBatch& batch, const Uploads& uploads,
    const WatermarkUpdate& update_watermarks) const {
  const int64_t now_seconds = get_epoch_seconds();
  CommitEntry entry = {.positions = head_.positions,
                       .committed_at = head_.committed_at,
                       .publishes = uploads,
                       .deletes = find_orphaned_uploads(uploads),
                       .dead_writers = head_.dead_writers,
                       .watermarks = head_.watermarks};
  if (update_watermarks) update_watermarks(entry.watermarks);
  bool has_changes = !uploads.empty() || !entry.deletes.empty();
  for (const StreamId writer_id : retired_writers_) {
    entry.watermarks.source_watermarks.erase(writer_id);
    has_changes |= entry.positions.erase(writer_id) > 0;
    has_changes |= writer_id != options_.writer_id &&
                   entry.dead_writers.emplace(writer_id, now_seconds).second;
  }
  for (const StreamId stream : retired_streams_) has_changes |= entry.positions.erase(stream) > 0;
  if (!has_changes && entry.watermarks == head_.watermarks) return std::nullopt;
  std::erase_if(entry.dead_writers, [&](const auto& writer) {
    return writer.second < now_seconds - writer_timeout_seconds;
  });
  for (const auto& [stream, position] : batch.last_positions) {
    entry.positions[stream] = position;
    entry.committed_at[stream] = now_seconds;
  }
  std::erase_if(entry.positions, [&](const auto& stream) {
    return entry.committed_at.at(stream.first) < now_seconds - stream_lifetime_seconds;
  });
  std::erase_if(entry.committed_at,
                [&](const auto& stream) { return !entry.positions.contains(stream.first); });
  entry.watermarks.remove_retired_streams(entry.positions);
  return entry;
}

// Returns false if the head has changed, which a failed attempt of this call may have caused.
bool CommitLog::try_append_entry(const CommitEntry& entry) {
  const std::string text = entry.serialize_entry();
  std::string draft_path;
  bool is_appended = false;
  executor_.retry_with_backoff([&] {
    // A retry first removes the old draft, so that a delayed request cannot append it later.
    if (!draft_path.empty()) storage_.remove_file(draft_path);
    draft_path = join_path(drafts_directory, generate_random_id());
    storage_.write_file(draft_path, text);
    is_appended = fetch_head_number() == head_number_ &&
                  storage_.create_if_absent(draft_path, format_entry_path(head_number_ + 1));
    if (!is_appended) storage_.remove_file(draft_path);
  });
  return is_appended;
}

void CommitLog::remove_drafts() {
  executor_.retry_with_backoff([&] {
    for (const auto& [name, size] : storage_.list_files(drafts_directory)) {
      storage_.remove_file(join_path(drafts_directory, name));
    }
  });
}

void CommitLog::prune_entries() {
  if (entry_listing_.size() < 3 * options_.min_retained_entries) return;
  remove_drafts();
  const auto first_retained =
      std::prev(entry_listing_.end(), static_cast<ptrdiff_t>(options_.min_retained_entries));
  for (auto entry = entry_listing_.begin(); entry != first_retained; ++entry) {
    remove_file(join_path(log_directory, entry->first));
  }
  executor_.retry_with_backoff([&] {
    for (const auto& [name, size] : storage_.list_files(applied_directory)) {
      if (parse_integer<uint64_t>(name) && name >= first_retained->first) continue;
      storage_.remove_file(join_path(applied_directory, name));
    }
  });
}

}  // namespace runnel::hdfs_bucket
