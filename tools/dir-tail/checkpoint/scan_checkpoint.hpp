// What is stored about the latest scan, so that the next run finds the rotations that it missed.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

struct ScanCheckpoint {
  // Every rotation that was last modified before this time is accounted for.
  ModificationTime time;
  // The inode of each matching file that has no FileCheckpoint, as an empty one has none. The key
  // is its path without a link.
  std::map<std::string, uint64_t> unread_logs;
  std::set<std::string> rotating_logs;  // each has a rotation that is not read yet

  bool operator==(const ScanCheckpoint&) const = default;
};

}  // namespace runnel::dir_tail
