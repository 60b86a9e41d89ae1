#include "tools/dir-tail/rotation/scan_view.hpp"

#include <algorithm>
#include <iterator>

#include "common/base/checksum.hpp"

namespace runnel::dir_tail {

namespace {

// A directory with more subdirectories is a tree of logs, which would be too costly to list.
constexpr size_t max_subdirectory_count = 64;

}  // namespace

void ScanView::read_unclaimed_prefixes() {
  prefixes_.emplace();
  for (const FoundFile& found : matches_) {
    if (is_claimed(found) || found.info.size == 0) continue;
    use_file(found, [&](const std::unique_ptr<ByteSource>& file) {
      return prefixes_->emplace(&found, read_prefix(*file)).second;
    });
  }
}

FileIndex::Result ScanView::find_matches_by_head(const RangeChecksum& head) {
  if (!prefixes_) read_unclaimed_prefixes();
  FileIndex::Result result;
  if (head.offset > 0) {
    for (const auto& [found, prefix] : *prefixes_) {
      if (prefix.starts_with('\0')) result.push_back(found);
    }
    return result;
  }
  const auto [index, is_new] = matches_by_head_.try_emplace(head.size);
  if (is_new) {
    for (const auto& [found, prefix] : *prefixes_) {
      if (prefix.size() < head.size) continue;
      index->second.emplace(compute_checksum(std::string_view(prefix).substr(0, head.size)), found);
    }
  }
  for (auto [entry, last] = index->second.equal_range(head.checksum); entry != last; ++entry) {
    result.push_back(entry->second);
  }
  return result;
}

ScanView::Directory& ScanView::get_directory(std::string_view directory) {
  const auto entry = directories_.find(directory);
  if (entry != directories_.end()) return entry->second;
  const std::string path(directory);
  return directories_.try_emplace(path, file_system_.list_regular_files(path)).first->second;
}

// A subdirectory that has a file with the name of `path` contains another log, and its rotations.
FileIndex::Result ScanView::search_directories(
    const std::string& path, const std::function<FileIndex::Result(FileIndex&)>& search) {
  Directory& parent = get_parent_directory(path);
  FileIndex::Result result = search(parent.index);
  if (parent.listing.subdirectories.size() > max_subdirectory_count) return result;
  for (const std::string& subdirectory : parent.listing.subdirectories) {
    FileIndex& index = get_directory(subdirectory).index;
    if (!index.contains_name(get_file_name(path)))
      std::ranges::copy(search(index), std::back_inserter(result));
  }
  return result;
}

FileIndex::Result ScanView::find_rotations(const std::string& path) {
  return search_directories(path, [&](FileIndex& index) { return index.find_rotations(path); });
}

FileIndex::Result ScanView::find_nearby_inode(const std::string& path, uint64_t inode) {
  return search_directories(path, [&](FileIndex& index) { return index.find_by_inode(inode); });
}

bool ScanView::may_lack_rotations(const std::string& path) {
  const DirectoryListing& listing = get_parent_directory(path).listing;
  return listing.may_lack_files ||
         (listing.subdirectories.size() <= max_subdirectory_count &&
          std::ranges::any_of(listing.subdirectories, [&](const std::string& subdirectory) {
            return get_directory(subdirectory).listing.may_lack_files;
          }));
}

bool ScanView::has_error(std::string_view path) const {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (errors_.contains(path)) return true;
    if (path.find('/') == std::string_view::npos) break;
  }
  return false;
}

}  // namespace runnel::dir_tail
