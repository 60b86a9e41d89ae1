#include "tools/dir-tail/rotation/file_index.hpp"

#include <algorithm>

#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {

FileIndex::FileIndex(std::span<const FoundFile> files) : files_(files) {
  for (const FoundFile& found : files) files_by_inode_.emplace(found.info.id.inode, &found);
}

FileIndex::Result FileIndex::find_by_inode(uint64_t inode) const {
  Result result;
  for (auto [entry, last] = files_by_inode_.equal_range(inode); entry != last; ++entry) {
    result.push_back(entry->second);
  }
  std::ranges::sort(result);
  return result;
}

const FoundFile* FileIndex::find_by_id(FileId id) const {
  const FoundFile* first = nullptr;
  for (auto [entry, last] = files_by_inode_.equal_range(id.inode); entry != last; ++entry) {
    const FoundFile* const found = entry->second;
    if (found->info.id == id && (first == nullptr || found < first)) first = found;
  }
  return first;
}

void FileIndex::index_names() {
  if (!files_by_name_.empty()) return;
  for (const FoundFile& found : files_) files_by_name_.emplace(get_file_name(found.path), &found);
}

bool FileIndex::contains_name(std::string_view name) {
  index_names();
  return files_by_name_.contains(name);
}

FileIndex::Result FileIndex::find_rotations(std::string_view path) {
  index_names();
  Result result;
  // Thousands of files may differ only in a final number, and each would be compared with all.
  const std::string_view stem =
      remove_rotation_suffix(path) == path ? get_file_stem(path) : get_file_name(path);
  for (auto entry = files_by_name_.lower_bound(stem);
       entry != files_by_name_.end() && entry->first.starts_with(stem); ++entry) {
    if (has_rotated_name(entry->second->path, path)) result.push_back(entry->second);
  }
  std::ranges::sort(result);
  return result;
}

}  // namespace runnel::dir_tail
