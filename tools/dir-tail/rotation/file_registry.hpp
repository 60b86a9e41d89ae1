// The files that dir-tail tracks. Runs the rotation matcher with the real file system and clock,
// and reports its results: losses, unreadable paths and notices.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "common/delivery/backlog_report.hpp"
#include "common/process/stage_context.hpp"
#include "tools/dir-tail/discovery/decompressing_file_system.hpp"
#include "tools/dir-tail/discovery/posix_file_system.hpp"
#include "tools/dir-tail/rotation/rotation_matcher.hpp"

namespace runnel::dir_tail {

class FileRegistry {
 public:
  // Call update_files() before any other method, to open the files of `saved_checkpoints`.
  FileRegistry(StageContext& context, std::vector<FileCheckpoint> saved_checkpoints,
               std::optional<ScanCheckpoint> last_scan, MatchOptions options);

  std::list<TailedFile>& get_files() { return tracked_.files; }
  // Returns null if no followed file had `path` at the last update.
  TailedFile* find_file(const std::string& path);
  const PathErrors& get_errors() const { return errors_; }

  ScanCheckpoint get_last_scan() const { return tracked_.last_scan.value_or(ScanCheckpoint()); }

  // These three include the closed files.
  std::vector<const FileCheckpoint*> get_checkpoints() const;
  std::set<StreamId> collect_live_streams() const;
  std::vector<BacklogReport::StreamBacklog> collect_backlog() const;

  // Call it after each read of `file`, so that apply_acks() need not visit the idle files.
  void track_acks(TailedFile& file);
  void apply_acks(const Positions& acks);

  // Returns whether a snapshot must be saved before any file is read.
  bool update_files(std::span<const FoundFile> matches, PathErrors errors,
                    StartPolicy start_policy);

  bool needs_rescan() const { return needs_rescan_; }
  // Returns a file that the last update found truncated, with no copy, just after it had grown.
  const std::optional<std::string>& get_vanished_active_path() const {
    return vanished_active_path_;
  }

  // Returns the number of bytes that StartPolicy::is_at_end has skipped.
  uint64_t get_skipped_size() const { return skipped_size_; }
  // Reads those bytes after all. A snapshot must be saved before any file is read.
  void rewind_skipped_files();

  // Closes `file` after an I/O error. The next update reopens it.
  void suspend_file(TailedFile& file, const SystemError& error);
  // Reports a damaged archive as an unreadable file once it has been read, since with --once no
  // update follows. update_files() retains that error for as long as the archive is damaged.
  void check_archive(const TailedFile& file);
  void report_loss(const std::string& path, uint64_t size);

 private:
  void log_notices(PathErrors notices);
  void add_error(const std::string& path, const std::string& message);
  void replace_errors(const PathErrors& errors);

  StageContext& context_;
  MatchOptions options_;
  PosixFileSystem posix_file_system_;
  DecompressingFileSystem file_system_{posix_file_system_};
  TrackedFiles tracked_;
  StringMap<TailedFile*> files_by_path_;
  std::unordered_set<TailedFile*> unacked_files_;  // a file that awaits an ack is never discarded
  PathErrors notices_;                             // those that the last update has found
  PathErrors errors_;
  PathErrors read_errors_;  // since the last update
  StallWatch stall_watch_;
  std::set<StreamId> skipping_streams_;
  uint64_t skipped_size_ = 0;
  std::optional<std::string> vanished_active_path_;
  bool needs_rescan_ = false;
};

}  // namespace runnel::dir_tail
