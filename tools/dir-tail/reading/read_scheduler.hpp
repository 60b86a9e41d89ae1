// Decides which file is read next. The logs take turns, one block each, so a busy log starves no
// other. The files of one log are read oldest first, and only one log at a time reads an archive.
//
// Its cost depends only on the files that have work.
#pragma once

#include <list>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "tools/dir-tail/reading/tailed_file.hpp"

namespace runnel::dir_tail {

class ReadScheduler {
 public:
  bool empty() const { return files_.empty(); }

  // Does nothing if `file` has no work, or is scheduled already.
  void add_file(TailedFile& file);
  // Call it before a scheduled file is destroyed. The logs keep their turns.
  void remove_all_files();

  // Calls `read_block` with the next file, which stays scheduled while it has work. Requires
  // !empty().
  void run_turn(const std::function<void(TailedFile&)>& read_block);

 private:
  // Whether it is the current file, the date in its name, its time, and its negated number. The
  // date precedes the time, which a compressor may change.
  using Rank = std::tuple<bool, std::string, ModificationTime, int64_t>;
  struct Log {
    std::string name;
    std::multimap<Rank, TailedFile*> files;
  };

  Log& select_next_log();

  std::list<Log> logs_;  // in the order of their turns
  std::unordered_map<std::string_view, Log*> logs_by_name_;
  std::unordered_set<const TailedFile*> files_;
  const Log* archive_log_ = nullptr;  // the log whose archive was read last
};

}  // namespace runnel::dir_tail
