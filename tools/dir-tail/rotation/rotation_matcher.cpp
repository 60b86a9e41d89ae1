#include "tools/dir-tail/rotation/rotation_matcher.hpp"

#include <algorithm>

#include "tools/dir-tail/rotation/closed_files.hpp"
#include "tools/dir-tail/rotation/file_search.hpp"
#include "tools/dir-tail/rotation/new_files.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

using namespace std::chrono_literals;

// A writer may keep a rotated file open and append to it.
constexpr Duration rotated_file_retention = 60s;
// A deleted file without a writer cannot grow, but a copy may be about to replace it.
constexpr Duration deleted_file_retention = 1s;
// Short-lived files must not use up the descriptors, so only this many get those two periods.
constexpr size_t max_retained_count = 128;
constexpr size_t max_retained_count_without_writer = 8;
// Two writes this far apart have different modification times on any file system.
constexpr int64_t time_resolution_seconds = 3;

// The state of one call of match_rotations().
class RotationMatcher {
 public:
  RotationMatcher(TrackedFiles& tracked, const Scan& scan, const FileSystem& file_system,
                  const MatchOptions& options)
      : tracked_(tracked),
        scan_(scan),
        options_(options),
        view_(scan.matches, scan.errors, file_system),
        missed_rotations_(tracked, scan, view_),
        search_(scan, options, view_, missed_rotations_, result_,
                [this](TailedFile& file, const FoundFile& found) { record_switch(file, found); }) {}

  MatchResult match_files() {
    reconcile_open_files();
    // Every file gets its inode back before any other can claim that inode as a copy.
    reopen_files(&FileSearch::try_reopen_by_inode);
    reopen_files(&FileSearch::try_switch_to_copy);
    reopen_files(&FileSearch::try_resume_truncated_file);
    close_unfound_files();
    add_new_files();
    expire_closed_files(tracked_, scan_, options_.is_once, view_, result_);
    for (TailedFile& file : tracked_.files) collect_loss(file, result_);
    result_.errors = view_.take_errors();
    return std::move(result_);
  }

 private:
  // Moves the files that are to be searched for, or are no longer needed, to the closed files.
  void reconcile_open_files() {
    const auto first_closed_file = tracked_.closed_files.begin();
    for (auto next = tracked_.files.begin(); next != tracked_.files.end();) {
      const auto file = next++;
      try {
        if (file->is_open() && reconcile_file(*file)) continue;
      } catch (const SystemError& error) {
        missed_rotations_.add_rotated_file(*file);
        if (!is_moved_file_error(error)) view_.add_error(file->get_checkpoint().path, error.what());
        file->close_file(FileState::missing, scan_.wall_time.epoch_seconds);
      }
      tracked_.closed_files.splice(first_closed_file, tracked_.files, file);
      result_.needs_checkpoint = true;
    }
  }

  // Updates a renamed path, and closes an idle rotated file. Returns false if `file` is closed or
  // has lost its content.
  bool reconcile_file(TailedFile& file) {
    const FileCheckpoint& checkpoint = file.get_checkpoint();
    const FileId id{checkpoint.device, checkpoint.inode};
    const FoundFile* const match = view_.find_match(id);
    if (match != nullptr) file.get_file().set_path(match->path);
    if (match == nullptr || file.get_settled_info() != match->info) {
      file.set_settled_info(std::nullopt);
      const FileInfo info = file.get_file().get_info();
      if (!file.verify_file(info) || (info.is_unlinked && is_replaced_by_copy(file))) return false;
      if (match == nullptr) return reconcile_unmatched_file(file, info);
      if (is_settled(file, match->info)) file.set_settled_info(match->info);
    }
    view_.claim_file(id);
    record_match(file, *match);
    return true;
  }

  bool is_settled(const TailedFile& file, const FileInfo& info) const {
    return !file.has_work() && file.get_offset() >= file.get_checkpoint().known_size &&
           info.modification_time == file.get_checkpoint().modification_time &&
           scan_.wall_time.epoch_seconds - info.modification_time.epoch_seconds >
               time_resolution_seconds;
  }

  void record_match(TailedFile& file, const FoundFile& match) {
    const FileCheckpoint& checkpoint = file.get_checkpoint();
    file.record_match(true, scan_.time);
    if (match.path != checkpoint.path) {
      missed_rotations_.add_rotated_file(file);
      file.record_rename(match.path, scan_.time);
      result_.needs_checkpoint = true;
    }
    const std::string& real_path = match.get_real_path();
    if (real_path != checkpoint.get_log_path() &&
        !has_rotated_name(real_path, checkpoint.get_log_path()))
      file.set_log_path(real_path);
  }

  bool reconcile_unmatched_file(TailedFile& file, const FileInfo& info) {
    view_.claim_file(info.id);
    // A scan that has failed does not show a rename.
    if (!info.is_unlinked && view_.has_error(file.get_checkpoint().path)) return true;
    if (info.is_unlinked) missed_rotations_.add_unlinked_file(file);
    if (file.is_matched()) missed_rotations_.add_rotated_file(file);
    file.record_match(false, scan_.time);
    // The log may have no current file, whose creation would show its next rotation.
    missed_rotations_.add_log(file.get_checkpoint().get_log_path());
    if (!can_close_file(file, info)) return true;
    collect_loss(file, result_);
    if (info.is_unlinked) deleted_files_.insert(&file);
    file.close_file(info.is_unlinked ? FileState::deleted : FileState::closed,
                    scan_.wall_time.epoch_seconds);
    return false;
  }

  void record_switch(TailedFile& file, const FoundFile& found) {
    missed_rotations_.remove_unlinked_file(file);
    if (const FoundFile* match = view_.find_match(found.info.id)) return record_match(file, *match);
    file.record_match(false, scan_.time);
    missed_rotations_.add_log(file.get_checkpoint().get_log_path());
  }

  void close_unfound_files() {
    result_.logs_with_gaps = missed_rotations_.find_logs_with_only_unlinked_files();
    for (TailedFile& file : tracked_.closed_files) {
      if (file.get_checkpoint().state == FileState::followed) {
        missed_rotations_.add_rotated_file(file);
        if (view_.may_lack_rotations(file.get_checkpoint().get_log_path()))
          search_.record_race(file);
        if (!search_.is_incomplete(file) && missed_rotations_.may_have_deleted_rotations(file))
          result_.logs_with_gaps.insert(file.get_checkpoint().get_log_path());
      }
      close_unfound_file(file, search_.is_incomplete(file), scan_, view_, result_);
    }
  }

  // rsync and editors write a new file and rename it over the old one.
  bool is_replaced_by_copy(const TailedFile& file) {
    if (!options_.expects_copies) return false;
    if (matches_by_path_.empty()) {
      for (const FoundFile& found : scan_.matches) matches_by_path_.emplace(found.path, &found);
    }
    const FileCheckpoint& checkpoint = file.get_checkpoint();
    const auto successor = matches_by_path_.find(checkpoint.path);
    const auto has_content = [&](const std::unique_ptr<ByteSource>& candidate) {
      if (!checkpoint.fingerprint.head.matches_file(*candidate)) return false;
      if (ArchiveFile* archive = candidate->get_archive()) archive->measure_size();
      const FileInfo info = candidate->get_info();
      return info.id.inode != checkpoint.inode && info.size >= checkpoint.known_size &&
             checkpoint.fingerprint.matches_file(*candidate);
    };
    return successor != matches_by_path_.end() &&
           view_.use_file(*successor->second, has_content).value_or(false);
  }

  // For a file that matches no glob. An unlinked file cannot be replayed, so it need not stay open
  // for its acks.
  bool can_close_file(const TailedFile& file, const FileInfo& info) {
    if (file.get_unread_size() > 0) return false;
    const Duration idle_time = file.get_idle_time(scan_.time);
    if (!info.is_unlinked)
      return file.get_pending_acks().empty() && idle_time > rotated_file_retention;
    if (idle_time > rotated_file_retention) return true;
    const bool is_idle = idle_time >= deleted_file_retention;
    switch (file.get_file().get_writer_state()) {
      case WriterState::absent:
        return is_idle || ++retained_file_count_ > max_retained_count_without_writer;
      case WriterState::unknown:
        return ++retained_file_count_ > max_retained_count && is_idle;
      default:
        return false;
    }
  }

  void reopen_files(bool (FileSearch::*try_reopen_file)(TailedFile&)) {
    for (auto next = tracked_.closed_files.begin(); next != tracked_.closed_files.end();) {
      const auto file = next++;
      if (may_reopen(*file) && (search_.*try_reopen_file)(*file)) restore_file(file);
    }
  }

  // A file that is deleted may have been compressed or copied first.
  bool may_reopen(const TailedFile& file) const {
    return file.get_checkpoint().state != FileState::deleted || deleted_files_.contains(&file);
  }

  void restore_file(std::list<TailedFile>::iterator closed_file) {
    tracked_.files.splice(tracked_.files.end(), tracked_.closed_files, closed_file);
    result_.needs_checkpoint = true;
  }

  void add_new_files() {
    std::vector<MissedRotations::Candidate> candidates = missed_rotations_.find_candidates();
    reopen_rotated_files(candidates);
    std::erase_if(candidates, [this](const auto& candidate) {
      return missed_rotations_.is_older_file(candidate);
    });
    defer_possible_copies();
    NewFileAdder adder(tracked_.files, scan_, options_, view_, result_);
    // A file whose first read has failed in this scan must not be mistaken for a new one.
    for (const auto& [found, log_path, min_time] : candidates) {
      if (!view_.has_error(found->path)) adder.add_file(*found, log_path, {});
    }
    for (const FoundFile& found : scan_.matches) {
      if (!view_.has_error(found.path))
        adder.add_file(found, found.get_real_path(), scan_.start_policy);
    }
    adder.finish_scan();
    missed_rotations_.finish_scan(candidates);
  }

  // A search that has overlapped a rotation is repeated by the next scan, which must still find the
  // copy unclaimed.
  void defer_possible_copies() {
    for (const TailedFile& file : tracked_.closed_files) {
      if (!search_.has_raced(file)) continue;
      const std::string& log_path = file.get_checkpoint().get_log_path();
      result_.needs_rescan = true;
      for (const FoundFile* found : view_.find_rotations(log_path)) {
        if (is_numbered_rotation(found->path, log_path)) view_.claim_file(found->info.id);
      }
    }
  }

  // A candidate may be a file that was read and closed, and has since grown or been compressed.
  void reopen_rotated_files(const std::vector<MissedRotations::Candidate>& candidates) {
    std::map<std::string_view, FileIndex::Result> candidates_by_log;
    std::map<uint64_t, FileIndex::Result> candidates_by_inode;
    for (const auto& [found, log_path, min_time] : candidates) {
      candidates_by_log[log_path].push_back(found);
      candidates_by_inode[found->info.id.inode].push_back(found);
    }
    for (auto next = tracked_.closed_files.begin(); next != tracked_.closed_files.end();) {
      const auto file = next++;
      const FileCheckpoint& checkpoint = file->get_checkpoint();
      const auto try_candidates = [&](const auto& index, const auto& key) {
        const auto entry = index.find(key);
        return entry != index.end() && search_.try_switch_to_any(*file, entry->second);
      };
      if (checkpoint.state == FileState::closed &&
          (try_candidates(candidates_by_inode, checkpoint.inode) ||
           try_candidates(candidates_by_log, checkpoint.get_log_path()))) {
        restore_file(file);
      }
    }
  }

  TrackedFiles& tracked_;
  const Scan& scan_;
  const MatchOptions& options_;
  ScanView view_;
  MatchResult result_;
  MissedRotations missed_rotations_;
  FileSearch search_;
  std::set<const TailedFile*> deleted_files_;  // closed by this scan
  size_t retained_file_count_ = 0;             // of the deleted files that stay open
  std::map<std::string_view, const FoundFile*> matches_by_path_;  // filled at its first use
};

}  // namespace

MatchResult match_rotations(TrackedFiles& tracked, const Scan& scan, const FileSystem& file_system,
                            const MatchOptions& options) {
  return RotationMatcher(tracked, scan, file_system, options).match_files();
}

}  // namespace runnel::dir_tail
