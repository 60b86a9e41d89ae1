#include "common/storage/local/local_storage.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/system_calls.hpp"
#include "common/base/units.hpp"

namespace runnel {
namespace {

namespace fs = std::filesystem;

// Returns an empty string if `directory` has none, or its file system has no ACLs.
std::string read_default_acl(const fs::path& directory) {
  std::array<char, XATTR_SIZE_MAX> acl;  // NOLINT(*-member-init): getxattr(2) fills it
  for (const char* name : {"system.posix_acl_default", "system.nfs4_acl"}) {
    const ssize_t size = ::getxattr(directory.c_str(), name, acl.data(), acl.size());
    if (size >= 0) return {acl.data(), static_cast<size_t>(size)};
    if (errno != ENODATA && errno != ENOTSUP) {
      throw_system_error("cannot read the ACL of {}", directory.string());
    }
  }
  return "";
}

std::optional<DirectoryAttributes> read_directory_attributes(const fs::path& path) {
  const fs::path directory = path.empty() ? "." : path;
  struct stat status{};
  if (::stat(directory.c_str(), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    throw_system_error("cannot stat the directory {}", path.string());
  }
  if (!S_ISDIR(status.st_mode)) throw SystemError(ENOTDIR, "cannot use " + path.string());
  const ExtendedStatus extended = read_extended_status(AT_FDCWD, directory.c_str());
  const bool passes_on_group = (status.st_mode & S_ISGID) != 0;
  return DirectoryAttributes{
      .inherited =
          fmt::format("{} {} {} {} {}", status.st_dev, extended.mount_id, extended.is_encrypted,
                      passes_on_group ? status.st_gid : ::getegid(), read_default_acl(directory)),
      .mode = status.st_mode & 07777U};
}

// Returns false if a file that is created at `target` would differ from `source` in its group or
// ACL, or if the file system has no hard links.
bool try_link_file(const fs::path& source, const fs::path& target) {
  const auto source_attributes = read_directory_attributes(source.parent_path());
  const auto target_attributes = read_directory_attributes(target.parent_path());
  if (!source_attributes || !target_attributes ||
      source_attributes->inherited != target_attributes->inherited) {
    return false;
  }
  File(source, O_RDONLY).sync_to_disk();
  return ::link(source.c_str(), target.c_str()) == 0;
}

// Unlike std::filesystem::copy_file(), it lets the umask or the default ACL restrict `mode`.
void copy_to_new_file(const fs::path& source_path, const fs::path& target_path, mode_t mode) {
  const File source(source_path, O_RDONLY);
  const File target(target_path, O_WRONLY | O_CREAT | O_EXCL, mode);
  Buffer block;
  for (uint64_t offset = 0; !source.read_at_offset(offset, 256 * kibibyte, block).empty();
       offset += block.size()) {
    target.write_bytes(block.get_view());
  }
  target.sync_to_disk();
}

}  // namespace

void throw_if_local_refusal(int error_number, std::string_view message) {
  switch (error_number) {
    case EACCES:
    case EPERM:
    case EROFS:
      throw PathRefusedError("{}; grant write access", message);
    case ELOOP:
    case ENAMETOOLONG:
    case EILSEQ:
    case EINVAL:  // a name that the file system does not allow
      throw PathRefusedError("{}", message);
    case EDQUOT:
    case ENOSPC:
    case EMLINK:
      throw QuotaError("{}; free some space, or raise the quota", message);
    case ENOTDIR:
      throw NotADirectoryError("{}; a parent is not a directory", message);
    case EXDEV:
      throw CrossDeviceError("{}", message);
    default:
      return;
  }
}

template <class Operation>
auto LocalStorage::run_operation(const std::string& path, const Operation& operation) const {
  std::optional<StallWatch> watch;
  if (stalls_ != nullptr) {
    watch.emplace(*stalls_).begin_wait("the file system of " + format_location(path));
  }
  try {
    return operation();
  } catch (const SystemError& error) {
    throw_if_local_refusal(error.get_errno(), error.what());
    throw;
  }
}

void LocalStorage::create_directory(const std::string& path) {
  run_operation(path, [&] { create_directories_durably(root_ / path); });
}

std::optional<DirectoryAttributes> LocalStorage::get_directory_attributes(const std::string& path) {
  return run_operation(path, [&] { return read_directory_attributes(root_ / path); });
}

void LocalStorage::upload_file(const fs::path& local_path, const std::string& path,
                               FileAccess access) {
  run_operation(path, [&] {
    const fs::path target = root_ / path;
    create_directories_durably(target.parent_path());
    if (access == FileAccess::owner_only) {
      copy_to_new_file(local_path, target, 0600);
    } else if (!try_link_file(local_path, target)) {
      copy_to_new_file(local_path, target, 0666);
    }
    sync_directory(target.parent_path());
  });
}

void LocalStorage::write_file(const std::string& path, std::string_view contents) {
  run_operation(path, [&] {
    create_directories_durably((root_ / path).parent_path());
    const File file(root_ / path, O_WRONLY | O_CREAT | O_EXCL);
    file.write_bytes(contents);
    file.sync_to_disk();
  });
}

bool LocalStorage::move_if_absent(const std::string& source_path, const std::string& target_path) {
  return run_operation(target_path, [&] {
    const fs::path source = root_ / source_path;
    const fs::path target = root_ / target_path;
    create_directories_durably(target.parent_path());
    int result = rename_if_absent(source.c_str(), target.c_str());
    // NFS does not support RENAME_NOREPLACE, but link(2) never replaces its target either.
    if (result != 0 && (errno == EINVAL || errno == ENOSYS)) {
      result = ::link(source.c_str(), target.c_str());
      if (result == 0) ::unlink(source.c_str());
    }
    if (result != 0 && errno != EEXIST && errno != ENOENT) {
      throw_system_error("cannot rename {} to {}", source.string(), target.string());
    }
    sync_directory(target.parent_path());  // another writer may have moved it and not synced yet
    return result == 0;
  });
}

std::optional<uint64_t> LocalStorage::get_file_size(const std::string& path) {
  return run_operation(path, [&]() -> std::optional<uint64_t> {
    const std::string location = format_location(path);
    struct stat status{};
    if (::stat(location.c_str(), &status) == 0) return status.st_size;
    if (errno != ENOENT && errno != ENOTDIR) throw_system_error("cannot stat {}", location);
    return std::nullopt;
  });
}

std::optional<std::string> LocalStorage::read_file_if_exists(const std::string& path) {
  try {
    return run_operation(path, [&] { return read_file(root_ / path, SIZE_MAX); });
  } catch (const FatalError&) {
    if (get_file_size(path)) throw;
    return std::nullopt;
  }
}

Storage::Listing LocalStorage::list_files(const std::string& directory) {
  Listing listing;
  if (!get_file_size(directory)) return listing;
  run_operation(directory, [&] {
    try {
      // readdir(3) may miss a file that is added during the scan, so the scan does nothing else.
      for (const auto& entry : fs::directory_iterator(root_ / directory)) {
        listing.emplace(entry.path().filename(), 0);
      }
    } catch (const fs::filesystem_error& error) {
      throw SystemError(error.code().value(), "cannot list " + format_location(directory));
    }
  });
  for (auto& [name, size] : listing) size = get_file_size(fs::path(directory) / name).value_or(0);
  return listing;
}

void LocalStorage::remove_file(const std::string& path) {
  run_operation(path, [&] {
    const std::string location = format_location(path);
    if (std::remove(location.c_str()) != 0 && errno != ENOENT) {
      throw_system_error("cannot remove {}", location);
    }
  });
}

}  // namespace runnel
