// The file operations that the rotation matcher needs. It makes no system call itself, so its unit
// tests run on files in memory.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

struct FoundFile {
  std::string path;         // absolute
  FileInfo info;            // at the time of the scan; an archive has its compressed size
  std::string link_target;  // empty unless `path` is a symbolic link

  const std::string& get_real_path() const { return link_target.empty() ? path : link_target; }
};

struct DirectoryListing {
  std::vector<FoundFile> files;
  uint64_t device = 0;  // of the directory, or of the nearest one above it that exists
  std::vector<std::string> subdirectories;
  bool may_lack_files = false;  // the directory kept changing while it was listed
};

// The message for each path that cannot be read.
using PathErrors = std::map<std::string, std::string, std::less<>>;

inline std::string_view get_file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// `path` is absolute.
inline std::string_view get_directory_path(std::string_view path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Returns null if `path` does not exist. Any other failure throws SystemError. The file system
  // must outlive the file.
  virtual std::unique_ptr<ByteSource> open_file(const std::string& path) const = 0;

  // Returns the regular files in `directory`, ordered by modification time and then by path.
  // Returns none if `directory` cannot be read.
  virtual DirectoryListing list_regular_files(const std::string& directory) const = 0;
};

}  // namespace runnel::dir_tail
