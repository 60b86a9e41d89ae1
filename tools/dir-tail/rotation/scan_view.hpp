// The files of one scan, as the rotation matcher sees them: which are claimed, which cannot be
// read, and indexes and caches that keep the number of reads proportional to the number of files.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "common/base/error.hpp"
#include "tools/dir-tail/checkpoint/fingerprint.hpp"
#include "tools/dir-tail/rotation/file_index.hpp"

namespace runnel::dir_tail {

class ScanView {
 public:
  struct Directory {
    explicit Directory(DirectoryListing directory_listing)
        : listing(std::move(directory_listing)), index(listing.files) {}
    Directory(const Directory&) = delete;

    DirectoryListing listing;
    FileIndex index;
  };

  // `errors` are those of the search for `matches`.
  ScanView(std::span<const FoundFile> matches, PathErrors errors, const FileSystem& file_system)
      : matches_(matches),
        match_index_(matches),
        errors_(std::move(errors)),
        file_system_(file_system) {}

  // A claimed file belongs to a tracked file, or is deferred.
  void claim_file(FileId id) { claimed_ids_.insert(id); }
  bool is_claimed(const FoundFile& found) const { return claimed_ids_.contains(found.info.id); }

  FileIndex::Result find_matches_by_inode(uint64_t inode) const {
    return match_index_.find_by_inode(inode);
  }
  const FoundFile* find_match(FileId id) const { return match_index_.find_by_id(id); }
  // Returns at least the unclaimed matches that have the bytes of `head`.
  FileIndex::Result find_matches_by_head(const RangeChecksum& head);

  // Returns the directory that contains `path`, which is listed only once.
  Directory& get_parent_directory(const std::string& path) {
    return get_directory(get_directory_path(path));
  }
  // These two search the directory of `path`, and those of its subdirectories that may be
  // logrotate's olddir. The first returns the files for which has_rotated_name() is true.
  FileIndex::Result find_rotations(const std::string& path);
  FileIndex::Result find_nearby_inode(const std::string& path, uint64_t inode);

  // Returns whether a directory that those two search kept changing while it was listed.
  bool may_lack_rotations(const std::string& path);

  // Opens `found`, and returns the result of use_open_file(std::unique_ptr<ByteSource>). Returns
  // nullopt if the file was renamed since it was found, or after an I/O error, which is recorded.
  template <class Function>
  std::optional<bool> use_file(const FoundFile& found, Function use_open_file) {
    try {
      std::unique_ptr<ByteSource> file = file_system_.open_file(found.path);
      if (!file || file->get_info().id != found.info.id) return std::nullopt;
      return use_open_file(std::move(file));
    } catch (const SystemError& error) {
      if (!is_moved_file_error(error)) add_error(found.path, error.what());
      return std::nullopt;
    }
  }

  void add_error(const std::string& path, std::string message) {
    errors_.emplace(path, std::move(message));
  }
  void remove_error(const std::string& path) { errors_.erase(path); }
  // Returns whether `path` or a directory above it cannot be read.
  bool has_error(std::string_view path) const;
  PathErrors take_errors() { return std::move(errors_); }

 private:
  void read_unclaimed_prefixes();
  Directory& get_directory(std::string_view directory);
  FileIndex::Result search_directories(const std::string& path,
                                       const std::function<FileIndex::Result(FileIndex&)>& search);

  std::span<const FoundFile> matches_;
  FileIndex match_index_;
  PathErrors errors_;
  const FileSystem& file_system_;
  std::set<FileId> claimed_ids_;
  std::map<std::string, Directory, std::less<>> directories_;
  std::optional<std::map<const FoundFile*, std::string>> prefixes_;
  // By the size of a head, and then by its checksum.
  std::map<uint64_t, std::multimap<uint64_t, const FoundFile*>> matches_by_head_;
};

}  // namespace runnel::dir_tail
