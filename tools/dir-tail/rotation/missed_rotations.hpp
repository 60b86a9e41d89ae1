// Finds the files that were created and rotated between two scans, and so were never seen under a
// name that matches a glob.
//
// Such a file is a numbered rotation of a log that shows signs of a rotation, and was modified
// after the previous scan. It may still be a file that was read, or its copy, which the caller
// checks.
#pragma once

#include <vector>

#include "tools/dir-tail/rotation/scan_view.hpp"
#include "tools/dir-tail/rotation/tracked_files.hpp"

namespace runnel::dir_tail {

// The state of one scan.
class MissedRotations {
 public:
  struct Candidate {
    const FoundFile* found;
    std::string log_path;
    ModificationTime min_time;  // after which it was modified
  };

  MissedRotations(TrackedFiles& tracked, const Scan& scan, ScanView& view);

  // Records that the log at `log_path` may have been rotated.
  void add_log(const std::string& log_path) { logs_.try_emplace(log_path, scanned_time_); }
  // Records that `file` has left its path. Call it before its checkpoint changes.
  void add_rotated_file(const TailedFile& file);

  // Returns whether no known file of the log of `unfound_file` is left, although it has later
  // rotations. Others may then have been deleted unseen. Call it before any new file is added.
  bool may_have_deleted_rotations(const TailedFile& unfound_file);

  // Records that `file` is deleted but still open.
  void add_unlinked_file(const TailedFile& file) { unlinked_files_.insert(&file); }
  // Records that `file` continues in a copy.
  void remove_unlinked_file(const TailedFile& file) { unlinked_files_.erase(&file); }
  // Returns the logs whose open files are all deleted, and whose rotations are all new. Others may
  // then have been deleted unseen. Call it before any new file is added.
  std::set<std::string> find_logs_with_only_unlinked_files();

  // Call it once every tracked file has claimed its match, and before any new file has.
  std::vector<Candidate> find_candidates();

  // Returns whether `candidate` was beside the log before, and so is a separate log or a rotation
  // from before the first run.
  bool is_older_file(const Candidate& candidate);

  // Updates TrackedFiles::last_scan. Its time does not move past a candidate that could not be
  // opened.
  void finish_scan(const std::vector<Candidate>& candidates);

 private:
  bool has_only_new_rotations(const TailedFile& unlinked_file);
  bool was_unread_log(const std::string& log_path, const FoundFile& found) const;

  TrackedFiles& tracked_;
  const Scan& scan_;
  ScanView& view_;
  ModificationTime scanned_time_;
  std::set<const TailedFile*> unlinked_files_;
  std::map<std::string, uint64_t> unread_logs_;     // of the previous scan
  std::optional<std::set<std::string>> open_logs_;  // filled at its first use
  std::map<std::string, ModificationTime> logs_;  // with the time after which a file is a candidate
};

}  // namespace runnel::dir_tail
