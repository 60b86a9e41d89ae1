#include "tools/dir-tail/rotation/file_registry.hpp"

#include <ctime>

#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::dir_tail {
namespace {

// More unreadable paths than this are logged at a limited rate.
constexpr size_t max_named_error_count = 10;

ModificationTime get_wall_time() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME, &time);
  return {time.tv_sec, time.tv_nsec};
}

std::string describe_paths(const std::string& first_path, size_t path_count) {
  if (path_count == 1) return first_path;
  return fmt::format("{} and {}", first_path, format_count(path_count - 1, "other path"));
}

std::optional<std::string> describe_damaged_archive(const TailedFile& file) {
  const ArchiveFile* const archive = file.get_archive();
  if (archive == nullptr || !archive->is_measured() || archive->get_damage().empty())
    return std::nullopt;
  return fmt::format("cannot read the rest of {}: {}", file.get_checkpoint().path,
                     archive->get_damage());
}

void log_match_result(const MatchResult& result) {
  if (!result.vanished_paths.empty()) {
    log::info(
        "the content of {} was truncated, deleted or moved to another directory; if rotation moves "
        "it, add a glob for that directory",
        describe_paths(result.vanished_paths.front(), result.vanished_paths.size()));
  }
  if (!result.logs_with_gaps.empty()) {
    log::warning(
        "lines of {} may be lost: rotation has deleted every file of it that was read, and with "
        "them any lines that were written while dir-tail was stopped or delayed; keep more "
        "rotations",
        describe_paths(*result.logs_with_gaps.begin(), result.logs_with_gaps.size()));
  }
  if (result.skipped_archive_count > 0) {
    log::info("not reading {} from before this run, whose lines count as delivered",
              format_count(result.skipped_archive_count, "compressed file"));
  }
  for (const auto& [path, original_path] : result.doubtful_copies) {
    log::info(
        "{} was modified, but has the bytes that were read from {}, so they are not read again; "
        "--no-copies reads every new file whole",
        path, original_path);
  }
  for (const TailedFile* file : result.truncated_files) {
    log::info("the end of {} was truncated or overwritten; reading it from offset {}",
              file->get_checkpoint().path, file->get_offset());
  }
  for (const TailedFile* file : result.new_files) {
    log::debug("reading {} from offset {}", file->get_checkpoint().path, file->get_offset());
  }
}

void add_file_backlog(const TailedFile& file, std::vector<BacklogReport::StreamBacklog>& backlog) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const bool has_more = file.has_work() || file.get_cut_deadline() != never ||
                        (!file.is_open() && file.get_unread_size() > 0);
  for (const AckQueue::Entry& entry : file.get_pending_acks()) {
    backlog.push_back({entry.stream, entry.acked_position,
                       has_more ? BacklogReport::unknown_end : entry.last_position,
                       checkpoint.path});
  }
  if (has_more && file.get_pending_acks().empty()) {
    backlog.push_back({file.get_stream(), checkpoint.acked_position, BacklogReport::unknown_end,
                       checkpoint.path});
  }
}

// Calls `visit_file` for the followed files, and then for the closed ones.
template <class Tracked, class Function>
void visit_all_files(Tracked& tracked, Function visit_file) {
  for (auto& file : tracked.files) visit_file(file);
  for (auto& file : tracked.closed_files) visit_file(file);
}

}  // namespace

FileRegistry::FileRegistry(StageContext& context, std::vector<FileCheckpoint> saved_checkpoints,
                           std::optional<ScanCheckpoint> last_scan, MatchOptions options)
    : context_(context),
      options_(std::move(options)),
      stall_watch_(context.stalls, /*is_blocking=*/false) {
  tracked_.last_scan = std::move(last_scan);
  for (FileCheckpoint& checkpoint : saved_checkpoints) {
    tracked_.closed_files.emplace_back(std::move(checkpoint), options_.generate_stream_id(),
                                       Clock::now());
  }
}

TailedFile* FileRegistry::find_file(const std::string& path) {
  const auto entry = files_by_path_.find(path);
  return entry == files_by_path_.end() ? nullptr : entry->second;
}

std::vector<const FileCheckpoint*> FileRegistry::get_checkpoints() const {
  std::vector<const FileCheckpoint*> checkpoints;
  visit_all_files(tracked_,
                  [&](const TailedFile& file) { checkpoints.push_back(&file.get_checkpoint()); });
  return checkpoints;
}

std::set<StreamId> FileRegistry::collect_live_streams() const {
  std::set<StreamId> streams;
  visit_all_files(tracked_, [&](const TailedFile& file) {
    streams.insert(file.get_stream());
    for (const EmittedRange& range : file.get_checkpoint().ranges) streams.insert(range.stream);
  });
  return streams;
}

std::vector<BacklogReport::StreamBacklog> FileRegistry::collect_backlog() const {
  std::vector<BacklogReport::StreamBacklog> backlog;
  if (!errors_.empty()) {
    backlog.push_back({0, 0, BacklogReport::unknown_end,
                       describe_paths(errors_.begin()->first, errors_.size()) + " (unreadable)"});
  }
  visit_all_files(tracked_, [&](const TailedFile& file) { add_file_backlog(file, backlog); });
  return backlog;
}

void FileRegistry::track_acks(TailedFile& file) {
  if (file.get_pending_acks().empty()) {
    unacked_files_.erase(&file);
  } else {
    unacked_files_.insert(&file);
  }
}

void FileRegistry::apply_acks(const Positions& acks) {
  std::erase_if(unacked_files_, [&](TailedFile* file) {
    file->apply_acks(acks);
    return file->get_pending_acks().empty();
  });
}

bool FileRegistry::update_files(std::span<const FoundFile> matches, PathErrors errors,
                                StartPolicy start_policy) {
  const Scan scan{matches, std::move(errors), Clock::now(), get_wall_time(),
                  std::move(start_policy)};
  MatchResult result = match_rotations(tracked_, scan, file_system_, options_);
  needs_rescan_ = result.needs_rescan;
  vanished_active_path_ = result.vanished_active_path;
  log_match_result(result);
  log_notices(std::move(result.notices));
  for (const auto& [path, size] : result.losses) report_loss(path, size);
  // A file that can be opened but not read stays unreadable, so that it is not logged again.
  result.errors.merge(std::exchange(read_errors_, {}));
  for (const TailedFile& file : tracked_.files) {
    if (const auto message = describe_damaged_archive(file))
      result.errors.emplace(file.get_checkpoint().path, *message);
  }
  replace_errors(result.errors);
  for (const TailedFile* file : result.skipped_files) {
    skipping_streams_.insert(file->get_stream());
    const FileCheckpoint& checkpoint = file->get_checkpoint();
    skipped_size_ +=
        checkpoint.compressed_size + file->get_offset() - checkpoint.fingerprint.head.offset;
  }
  if (result.needs_checkpoint) {
    files_by_path_.clear();
    for (TailedFile& file : tracked_.files) {
      // A file that was renamed out of the globs keeps the path that its successor has.
      if (file.is_matched() || !files_by_path_.contains(file.get_checkpoint().path))
        files_by_path_[file.get_checkpoint().path] = &file;
    }
  }
  return result.needs_checkpoint;
}

void FileRegistry::rewind_skipped_files() {
  for (TailedFile& file : tracked_.files) {
    if (!skipping_streams_.contains(file.get_stream())) continue;
    if (ArchiveFile* archive = file.get_archive()) archive->assume_size(std::nullopt);
    file.rewind_to_offset(file.get_checkpoint().fingerprint.head.offset,
                          options_.generate_stream_id());
  }
  skipping_streams_.clear();
  skipped_size_ = 0;
}

void FileRegistry::suspend_file(TailedFile& file, const SystemError& error) {
  file.close_file(FileState::missing, std::time(nullptr));
  if (is_moved_file_error(error)) return;
  read_errors_.emplace(file.get_checkpoint().path, error.what());
  add_error(file.get_checkpoint().path, error.what());
}

void FileRegistry::check_archive(const TailedFile& file) {
  if (const auto message = describe_damaged_archive(file))
    add_error(file.get_checkpoint().path, *message);
}

void FileRegistry::report_loss(const std::string& path, uint64_t size) {
  context_.data_loss.report_loss(
      {.source = path,
       .amount = size,
       .unit = "byte",
       .cause = "the file was truncated, overwritten, deleted or moved to another directory before "
                "they were delivered, and no copy was found; keep rotated files for longer, beside "
                "the log or where a glob matches them"});
}

void FileRegistry::log_notices(PathErrors notices) {
  for (const auto& [path, message] : notices) {
    if (!notices_.contains(path)) log::write_rate_limited_text("format", message);
  }
  notices_ = std::move(notices);
}

void FileRegistry::add_error(const std::string& path, const std::string& message) {
  if (!errors_.emplace(path, message).second) return;
  if (errors_.size() <= max_named_error_count) {
    log::warning("{}", message);
  } else {
    log::write_rate_limited_text("unreadable", message);
  }
}

void FileRegistry::replace_errors(const PathErrors& errors) {
  std::erase_if(errors_, [&](const auto& entry) { return !errors.contains(entry.first); });
  for (const auto& [path, message] : errors) add_error(path, message);
  if (errors_.empty()) return stall_watch_.end_wait();
  const auto& [path, message] = *errors_.begin();
  stall_watch_.begin_wait(fmt::format("{} to be readable, while the other files are read: {}",
                                      describe_paths(path, errors_.size()), message));
}

}  // namespace runnel::dir_tail
