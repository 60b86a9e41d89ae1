#include "tools/dir-tail/discovery/posix_file_system.hpp"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/base/unique_handle.hpp"

namespace runnel::dir_tail {
namespace {

constexpr int max_listing_attempts = 4;

bool is_absent_error(int error_number) { return error_number == ENOENT || error_number == ENOTDIR; }

// Returns the status of `directory`, or of the nearest directory above it that exists.
FileInfo stat_nearest_directory(std::filesystem::path directory) {
  struct stat status{};
  while (::stat(directory.c_str(), &status) != 0 && directory.has_relative_path()) {
    directory = directory.parent_path();
  }
  return to_file_info(status);
}

}  // namespace

std::unique_ptr<ByteSource> PosixFileSystem::open_file(const std::string& path) const {
  try {
    return std::make_unique<PosixFile>(path, pool_);
  } catch (const SystemError& error) {
    if (is_absent_error(error.get_errno())) return nullptr;
    throw;
  }
}

// A listing that overlaps a rotation may have a file under neither of its names, so it is repeated.
DirectoryListing PosixFileSystem::list_regular_files(const std::string& directory) const {
  for (int attempt = 1;; ++attempt) {
    const FileInfo info = stat_nearest_directory(directory);
    DirectoryListing listing{.device = info.id.device};
    PathErrors ignored_errors;  // the scan reports those that hide a matching file
    std::vector<std::string> paths;
    for (DirectoryEntry& entry : list_directory(directory, ignored_errors))
      (entry.is_directory ? listing.subdirectories : paths).push_back(std::move(entry.path));
    FileSelection selection = select_regular_files(std::move(paths));
    listing.files = std::move(selection.files);
    listing.may_lack_files = selection.has_absent_path || stat_nearest_directory(directory) != info;
    if (!listing.may_lack_files || attempt == max_listing_attempts) return listing;
  }
}

// std::filesystem would take most of the time of a scan to parse the paths.
std::vector<DirectoryEntry> list_directory(const std::string& directory, PathErrors& errors) {
  std::vector<DirectoryEntry> entries;
  const std::string prefix = directory.ends_with('/') ? directory : directory + '/';
  const UniqueHandle<DIR, ::closedir> stream(::opendir(directory.c_str()));
  while (stream) {
    errno = 0;
    const dirent* const entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    std::string path = prefix + entry->d_name;
    struct stat status{};
    const bool is_directory = entry->d_type == DT_UNKNOWN
                                  ? ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)
                                  : entry->d_type == DT_DIR;
    entries.push_back({std::move(path), is_directory});
  }
  if (const int error_number = errno; error_number != 0 && !is_absent_error(error_number))
    errors[directory] = SystemError(error_number, "cannot read the directory " + directory).what();
  return entries;
}

FileSelection select_regular_files(std::vector<std::string> paths) {
  FileSelection selection;
  for (std::string& path : paths) {
    struct stat status{};
    int result = ::lstat(path.c_str(), &status);
    const bool is_link = result == 0 && S_ISLNK(status.st_mode);
    if (is_link) result = ::stat(path.c_str(), &status);
    if (const int error_number = errno; result == 0) {
      if (!S_ISREG(status.st_mode)) continue;
      std::error_code ignored_error;  // the next scan resolves the link again
      std::string target = is_link ? std::filesystem::canonical(path, ignored_error) : "";
      selection.files.push_back({std::move(path), to_file_info(status), std::move(target)});
    } else if (!is_absent_error(error_number) && error_number != ELOOP) {
      selection.errors[path] = SystemError(error_number, "cannot access " + path).what();
    } else if (is_link) {
      selection.dangling_links.insert(std::move(path));
    } else {
      selection.has_absent_path = true;
    }
  }
  std::ranges::sort(selection.files, {}, [](const FoundFile& file) {
    return std::pair(file.info.modification_time, std::string_view(file.path));
  });
  return selection;
}

}  // namespace runnel::dir_tail
