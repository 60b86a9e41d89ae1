// Searches the files of one scan for the content of a file that is not open, and continues it
// there. Each try_ method returns whether it has done so, and claims only a file that was
// unclaimed.
#pragma once

#include <functional>
#include <set>

#include "tools/dir-tail/rotation/missed_rotations.hpp"

namespace runnel::dir_tail {

class FileSearch {
 public:
  // It is called after a file has been continued in an intact file or copy.
  using SwitchHandler = std::function<void(TailedFile&, const FoundFile&)>;

  FileSearch(const Scan& scan, const MatchOptions& options, ScanView& view,
             MissedRotations& missed_rotations, MatchResult& result, SwitchHandler handle_switch)
      : scan_(scan),
        options_(options),
        view_(view),
        missed_rotations_(missed_rotations),
        result_(result),
        handle_switch_(std::move(handle_switch)) {}

  bool try_reopen_by_inode(TailedFile& file);
  bool try_switch_to_copy(TailedFile& file);
  bool try_resume_truncated_file(TailedFile& file);
  bool try_switch_to_any(TailedFile& file, FileIndex::Result candidates);

  // Returns whether a file that may have the content of `file` could not be read.
  bool is_incomplete(const TailedFile& file) const { return incomplete_searches_.contains(&file); }
  // Returns whether the cause was a rename during the scan.
  bool has_raced(const TailedFile& file) const { return raced_searches_.contains(&file); }
  void record_race(const TailedFile& file);

 private:
  bool try_switch_to_relocated_copy(TailedFile& file, const FileIndex::Result& same_inode);
  bool may_be_copy(const TailedFile& file, const FoundFile& found);
  bool is_same_inode(const FileCheckpoint& checkpoint, const FoundFile& found,
                     const ByteSource& candidate) const;
  bool try_switch_file(TailedFile& file, const FoundFile& found, bool accepts_copy);
  bool try_resume_in_file(TailedFile& file, const FoundFile& found);
  template <class Function>
  bool use_candidate(const TailedFile& file, const FoundFile& found, Function try_use_file);

  const Scan& scan_;
  const MatchOptions& options_;
  ScanView& view_;
  MissedRotations& missed_rotations_;
  MatchResult& result_;
  SwitchHandler handle_switch_;
  std::set<const TailedFile*> incomplete_searches_;
  std::set<const TailedFile*> raced_searches_;
};

}  // namespace runnel::dir_tail
