#include "tools/dir-tail/rotation/closed_files.hpp"

#include <algorithm>

#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// How long a file may be absent from a directory that has other files.
constexpr Duration absent_file_retention = std::chrono::hours(1);
// It exceeds the longest --linger, plus the delay of a scan.
constexpr int64_t active_seconds = 2;
// Each check lists directories, so it does not run at every scan.
constexpr Duration expiry_interval = std::chrono::minutes(1);

// An empty directory on another device than the file may be a mount point.
bool may_be_unmounted(const FileCheckpoint& checkpoint, ScanView& view) {
  const DirectoryListing& listing = view.get_parent_directory(checkpoint.path).listing;
  return listing.files.empty() && listing.device != checkpoint.device;
}

bool is_present_as_archive(const FileCheckpoint& checkpoint, ScanView& view) {
  const auto has_head = [&](const std::unique_ptr<ByteSource>& file) {
    return checkpoint.fingerprint.head.matches_file(*file);
  };
  return std::ranges::any_of(
      view.find_rotations(checkpoint.get_log_path()), [&](const FoundFile* found) {
        return has_archive_extension(found->path) && !view.is_claimed(*found) &&
               found->info.modification_time > checkpoint.modification_time &&
               view.use_file(*found, has_head).value_or(false);
      });
}

// The retention starts only once the directory has files, because they may be being restored. A
// rotated file may yet be compressed, and must then be recognised.
bool has_expired_by_absence(TailedFile& file, const Scan& scan, bool is_once, ScanView& view) {
  if (view.get_parent_directory(file.get_checkpoint().path).listing.files.empty() ||
      is_present_as_rotation(file.get_checkpoint(), view) ||
      is_present_as_archive(file.get_checkpoint(), view)) {
    file.restart_idle_time(scan.time);
    return false;
  }
  return is_once || file.get_idle_time(scan.time) > absent_file_retention;
}

bool may_return(const TailedFile& file) {
  return file.get_checkpoint().state == FileState::closed && file.get_pending_acks().empty();
}

// Discards the checkpoints that were closed first.
void limit_closed_file_count(std::list<TailedFile>& files) {
  auto closed_count = static_cast<size_t>(std::ranges::count_if(files, may_return));
  if (closed_count <= max_closed_file_count) return;
  files.sort([](const TailedFile& a, const TailedFile& b) {
    return a.get_checkpoint().closed_epoch_seconds < b.get_checkpoint().closed_epoch_seconds;
  });
  files.remove_if([&](const TailedFile& file) {
    return may_return(file) && closed_count-- > max_closed_file_count;
  });
}

}  // namespace

bool is_present_as_rotation(const FileCheckpoint& checkpoint, ScanView& view) {
  return std::ranges::any_of(view.find_nearby_inode(checkpoint.get_log_path(), checkpoint.inode),
                             [&](const FoundFile* found) {
                               return found->info.modification_time == checkpoint.modification_time;
                             });
}

void collect_loss(TailedFile& file, MatchResult& result) {
  if (const uint64_t size = file.take_lost_size(); size > 0) {
    result.losses.push_back({file.get_checkpoint().path, size});
    result.needs_checkpoint = true;
  }
}

void close_unfound_file(TailedFile& file, bool is_search_incomplete, const Scan& scan,
                        ScanView& view, MatchResult& result) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  if (checkpoint.state == FileState::closed || checkpoint.state == FileState::deleted) return;
  FileState state = file.is_open() ? FileState::deleted : FileState::closed;
  const bool is_unreadable = is_search_incomplete || view.has_error(checkpoint.path);
  if (is_unreadable || (!file.is_open() && may_be_unmounted(checkpoint, view))) {
    state = FileState::missing;
  }
  if (state == checkpoint.state) return;
  if (!is_unreadable && (state == FileState::missing || file.get_unread_size() == 0)) {
    result.vanished_paths.push_back(checkpoint.path);
    if (scan.wall_time.epoch_seconds - checkpoint.modification_time.epoch_seconds <= active_seconds)
      result.vanished_active_path = checkpoint.path;
  }
  if (state != FileState::missing) file.record_truncation(0);
  collect_loss(file, result);
  file.close_file(state, scan.wall_time.epoch_seconds);
  file.restart_idle_time(scan.time);
  result.needs_checkpoint = true;
}

void expire_closed_files(TrackedFiles& tracked, const Scan& scan, bool is_once, ScanView& view,
                         MatchResult& result) {
  const bool is_due = is_once || scan.time >= tracked.next_expiry_time;
  if (is_due) tracked.next_expiry_time = scan.time + expiry_interval;
  const size_t previous_count = tracked.closed_files.size();
  tracked.closed_files.remove_if([&](TailedFile& file) {
    const FileCheckpoint& checkpoint = file.get_checkpoint();
    if (!file.get_pending_acks().empty()) return false;
    if (scan.wall_time.epoch_seconds - checkpoint.closed_epoch_seconds > stream_lifetime_seconds) {
      file.record_truncation(0);
      collect_loss(file, result);
      return true;
    }
    return checkpoint.state == FileState::deleted ||
           (is_due && may_return(file) && has_expired_by_absence(file, scan, is_once, view));
  });
  limit_closed_file_count(tracked.closed_files);
  result.needs_checkpoint |= tracked.closed_files.size() != previous_count;
}

}  // namespace runnel::dir_tail
