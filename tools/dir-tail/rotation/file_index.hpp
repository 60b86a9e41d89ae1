// Looks up found files by inode and by rotated name, so that a search for many missing files does
// not compare each with every file.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {

class FileIndex {
 public:
  // Each result is in the order of `files`.
  using Result = std::vector<const FoundFile*>;

  // `files` must outlive the index.
  explicit FileIndex(std::span<const FoundFile> files);

  Result find_by_inode(uint64_t inode) const;
  // Returns the first file with `id`, or null.
  const FoundFile* find_by_id(FileId id) const;
  bool contains_name(std::string_view name);
  // Returns the files for which has_rotated_name() is true. If `path` has a rotation's suffix
  // itself, they must extend its whole name.
  Result find_rotations(std::string_view path);

 private:
  void index_names();

  std::span<const FoundFile> files_;
  std::unordered_multimap<uint64_t, const FoundFile*> files_by_inode_;
  std::multimap<std::string_view, const FoundFile*> files_by_name_;  // filled at its first use
};

}  // namespace runnel::dir_tail
