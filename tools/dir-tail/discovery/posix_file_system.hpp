// The FileSystem that makes system calls.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/dir-tail/bytes/posix_file.hpp"
#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {

class PosixFileSystem final : public FileSystem {
 public:
  std::unique_ptr<ByteSource> open_file(const std::string& path) const override;
  DirectoryListing list_regular_files(const std::string& directory) const override;

 private:
  mutable PosixFile::DescriptorPool pool_;
};

struct DirectoryEntry {
  std::string path;
  bool is_directory;  // false for a link to one
};

// It is no error if `directory` does not exist, or is not a directory.
std::vector<DirectoryEntry> list_directory(const std::string& directory, PathErrors& errors);

struct FileSelection {
  std::vector<FoundFile> files;  // in the order of FileSystem::list_regular_files()
  PathErrors errors;
  std::set<std::string> dangling_links;
  bool has_absent_path = false;
};

// Selects those of `paths` that are regular files, or links to them.
FileSelection select_regular_files(std::vector<std::string> paths);

}  // namespace runnel::dir_tail
