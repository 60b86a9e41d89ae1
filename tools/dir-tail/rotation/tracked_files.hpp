// The state, the arguments and the result of match_rotations().
#pragma once

#include <functional>
#include <list>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tools/dir-tail/checkpoint/scan_checkpoint.hpp"
#include "tools/dir-tail/discovery/file_system.hpp"
#include "tools/dir-tail/reading/tailed_file.hpp"

namespace runnel::dir_tail {

// The state that persists from one scan to the next. A TailedFile keeps its address.
struct TrackedFiles {
  std::list<TailedFile> files;  // all of them are open after match_rotations()
  std::list<TailedFile> closed_files;
  Clock::time_point next_expiry_time;       // of the closed files that may return
  std::optional<ScanCheckpoint> last_scan;  // unset in a first run
};

struct MatchOptions {
  bool is_once = false;        // --once
  bool expects_copies = true;  // not --no-copies
  LineFormat line_format;
  std::function<StreamId()> generate_stream_id;
};

// Where new files start. Only the first scan of a first run has other than the default.
struct StartPolicy {
  bool is_at_end = false;
  bool skips_archives = false;                    // an earlier reader has delivered their lines
  std::vector<FileCheckpoint> flume_checkpoints;  // take precedence over `is_at_end`
};

struct Scan {
  std::span<const FoundFile> matches;  // least recently modified first
  PathErrors errors;                   // of the search for `matches`
  Clock::time_point time;
  ModificationTime wall_time;  // the same time, for comparison with modification times
  StartPolicy start_policy;
};

struct MatchResult {
  struct Loss {
    std::string path;
    uint64_t size;
  };
  struct Copy {
    std::string path;
    std::string original_path;
  };

  bool needs_checkpoint = false;  // a snapshot must be saved before any file is read
  bool needs_rescan = false;      // a file may have been renamed during the scan
  PathErrors errors;              // all paths that cannot be read now
  std::vector<Loss> losses;
  std::vector<const TailedFile*> new_files;
  std::vector<const TailedFile*> skipped_files;    // new files that `is_at_end` has applied to
  std::vector<const TailedFile*> truncated_files;  // they continue after their unchanged part
  std::vector<Copy> doubtful_copies;               // the same bytes, but they may be new events
  size_t skipped_archive_count = 0;                // by `skips_archives`
  std::set<std::string> logs_with_gaps;     // rotation may have deleted files that no scan has seen
  PathErrors notices;                       // about files that are ignored
  std::vector<std::string> vanished_paths;  // no longer found, with no known loss
  std::optional<std::string> vanished_active_path;  // one of those, which had just grown
};

}  // namespace runnel::dir_tail
