// Starts to follow the files that belong to no checkpoint. A file that is so far only a prefix of
// another may be the first half of a copytruncate, so it is deferred.
#pragma once

#include <map>

#include "tools/dir-tail/rotation/scan_view.hpp"
#include "tools/dir-tail/rotation/tracked_files.hpp"

namespace runnel::dir_tail {

// The state of one scan.
class NewFileAdder {
 public:
  NewFileAdder(std::list<TailedFile>& files, const Scan& scan, const MatchOptions& options,
               ScanView& view, MatchResult& result)
      : files_(files), scan_(scan), options_(options), view_(view), result_(result) {}

  // Does nothing if `found` is claimed, unreadable or without content. See FileCheckpoint for
  // `log_path`.
  void add_file(const FoundFile& found, const std::string& log_path,
                const StartPolicy& start_policy);

  // Appends the added files to `files`, except the deferred ones. The original of a copy may be
  // new too, and may be added after it.
  void finish_scan();

 private:
  struct NewFile {
    FileInfo info;
    std::string real_path;
    bool is_skipped;
  };

  bool is_recent(const FileInfo& info) const;
  bool check_format(const FoundFile& found, ByteSource& file, std::string_view prefix);
  bool add_open_file(const FoundFile& found, std::unique_ptr<ByteSource> file,
                     const std::string& log_path, const StartPolicy& start_policy);
  bool is_pending_copy(const TailedFile& file, const FileInfo& info) const;

  std::list<TailedFile>& files_;
  const Scan& scan_;
  const MatchOptions& options_;
  ScanView& view_;
  MatchResult& result_;
  std::list<TailedFile> added_files_;
  std::set<std::string> added_logs_;
  std::map<const TailedFile*, NewFile> undecided_files_;
  std::multimap<std::string_view, const TailedFile*> originals_;  // by prefix
};

}  // namespace runnel::dir_tail
