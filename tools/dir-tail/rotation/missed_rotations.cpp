#include "tools/dir-tail/rotation/missed_rotations.hpp"

#include <algorithm>
#include <utility>

#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// It covers a coarse or skewed file system clock, and the time for which a new file is deferred.
constexpr int64_t scan_time_margin_seconds = 10;

}  // namespace

// A first run has missed nothing.
MissedRotations::MissedRotations(TrackedFiles& tracked, const Scan& scan, ScanView& view)
    : tracked_(tracked),
      scan_(scan),
      view_(view),
      scanned_time_(tracked.last_scan ? std::min(tracked.last_scan->time, scan.wall_time)
                                      : scan.wall_time) {
  if (!tracked.last_scan) return;
  unread_logs_ = std::move(tracked.last_scan->unread_logs);
  for (const std::string& log_path : tracked.last_scan->rotating_logs) add_log(log_path);
}

// The time of the log's last known file is right even if the file system's clock is behind.
void MissedRotations::add_rotated_file(const TailedFile& file) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const std::string& log_path = checkpoint.get_log_path();
  ModificationTime& min_time = logs_.try_emplace(log_path, scanned_time_).first->second;
  const bool was_current = checkpoint.state != FileState::closed && file.is_matched() &&
                           !has_rotated_name(checkpoint.path, log_path);
  if (was_current && checkpoint.has_modification_time())
    min_time = std::min(min_time, checkpoint.modification_time);
}

bool MissedRotations::may_have_deleted_rotations(const TailedFile& unfound_file) {
  if (!open_logs_) {
    open_logs_.emplace();
    for (const TailedFile& file : tracked_.files)
      open_logs_->emplace(remove_rotation_suffix(file.get_checkpoint().get_log_path()));
  }
  const FileCheckpoint& checkpoint = unfound_file.get_checkpoint();
  const std::string log_path(remove_rotation_suffix(checkpoint.get_log_path()));
  if (open_logs_->contains(log_path) || log_path != checkpoint.get_log_path()) return false;
  return std::ranges::any_of(view_.find_rotations(log_path), [&](const FoundFile* found) {
    return is_numbered_rotation(found->path, log_path) &&
           found->info.modification_time >= checkpoint.modification_time;
  });
}

// If a rotation existed at the previous scan, no later one can have been deleted unseen.
bool MissedRotations::has_only_new_rotations(const TailedFile& unlinked_file) {
  const std::string& log_path = unlinked_file.get_checkpoint().get_log_path();
  bool has_rotation = false;
  for (const FoundFile* found : view_.find_rotations(log_path)) {
    if (!is_numbered_rotation(found->path, log_path)) continue;
    // A deleted plain file may only have been compressed.
    if (unlinked_file.get_archive() == nullptr && has_archive_extension(found->path)) return false;
    if (found->info.modification_time <= scanned_time_ || was_unread_log(log_path, *found))
      return false;
    has_rotation = true;
  }
  return has_rotation;
}

bool MissedRotations::was_unread_log(const std::string& log_path, const FoundFile& found) const {
  const auto unread_log = unread_logs_.find(log_path);
  return unread_log != unread_logs_.end() && unread_log->second == found.info.id.inode;
}

std::set<std::string> MissedRotations::find_logs_with_only_unlinked_files() {
  std::map<std::string, const TailedFile*> files_by_log;
  for (const TailedFile* file : unlinked_files_)
    files_by_log.emplace(file->get_checkpoint().get_log_path(), file);
  if (files_by_log.empty()) return {};
  for (const TailedFile& file : tracked_.files) {
    if (!unlinked_files_.contains(&file)) files_by_log.erase(file.get_checkpoint().get_log_path());
  }
  std::set<std::string> log_paths;
  for (const auto& [log_path, file] : files_by_log) {
    if (has_only_new_rotations(*file)) log_paths.insert(log_path);
  }
  return log_paths;
}

std::vector<MissedRotations::Candidate> MissedRotations::find_candidates() {
  // A new or empty file may have replaced one that was never seen.
  for (const FoundFile& found : scan_.matches) {
    if (found.info.modification_time <= scanned_time_ || view_.is_claimed(found)) continue;
    add_log(found.get_real_path());
    add_log(found.path);  // a link may point to each rotation in turn
  }
  for (const auto& [log_path, inode] : unread_logs_) {
    if (view_.find_matches_by_inode(inode).empty()) add_log(log_path);
  }
  std::vector<Candidate> candidates;
  for (const auto& [log_path, min_time] : logs_) {
    for (const FoundFile* found : view_.find_rotations(log_path)) {
      if (found->info.modification_time > min_time && found->info.size > 0 &&
          is_numbered_rotation(found->path, log_path) && !view_.is_claimed(*found) &&
          view_.find_match(found->info.id) == nullptr) {
        candidates.push_back({found, log_path, min_time});
      }
    }
  }
  return candidates;
}

bool MissedRotations::is_older_file(const Candidate& candidate) {
  if (was_unread_log(candidate.log_path, *candidate.found)) return false;
  const auto was_born_earlier = [&](const std::unique_ptr<ByteSource>& file) {
    const auto birth_seconds = static_cast<int64_t>(file->get_birth_time() / 1'000'000'000);
    return birth_seconds != 0 && birth_seconds + 1 < candidate.min_time.epoch_seconds;
  };
  return view_.use_file(*candidate.found, was_born_earlier).value_or(false);
}

void MissedRotations::finish_scan(const std::vector<Candidate>& candidates) {
  ScanCheckpoint checkpoint{scan_.wall_time};
  checkpoint.time.epoch_seconds -= scan_time_margin_seconds;
  if (!scan_.errors.empty() || checkpoint.time < scanned_time_) checkpoint.time = scanned_time_;
  std::set<FileId> tracked_ids;
  for (const TailedFile& file : tracked_.files)
    tracked_ids.insert({file.get_checkpoint().device, file.get_checkpoint().inode});
  for (const FoundFile& found : scan_.matches) {
    if (!tracked_ids.contains(found.info.id))
      checkpoint.unread_logs[found.get_real_path()] = found.info.id.inode;
  }
  for (const auto& [found, log_path, min_time] : candidates) {
    if (tracked_ids.contains(found->info.id)) continue;
    // It is deferred or unreadable, so the next scan must find it again, even in another run.
    if (!view_.is_claimed(*found)) checkpoint.time = scanned_time_;
    checkpoint.rotating_logs.insert(log_path);
    if (was_unread_log(log_path, *found)) checkpoint.unread_logs[log_path] = found->info.id.inode;
  }
  tracked_.last_scan = std::move(checkpoint);
}

}  // namespace runnel::dir_tail
