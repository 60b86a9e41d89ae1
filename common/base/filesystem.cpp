#include "common/base/filesystem.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/buffer.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace runnel {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path, size_t max_size) {
  constexpr size_t block_size = 64 * kibibyte;
  const File file(path, O_RDONLY);
  Buffer contents;
  while (contents.size() <= max_size) {
    char* tail = contents.reserve_bytes(block_size);
    const size_t size = file.read_bytes(tail, block_size);
    if (size == 0) return std::string(contents.get_view());
    contents.set_end(tail + size);
  }
  throw FatalError("cannot read {}: it is larger than the limit of {}", file.get_name(),
                   format_size(max_size));
}

void replace_file(const fs::path& path, std::string_view contents) {
  // A rename would replace a FIFO, a symbolic link or /dev/stderr with a regular file.
  if (const auto status = fs::symlink_status(path); exists(status) && !is_regular_file(status)) {
    File(path, O_WRONLY | O_CREAT | O_TRUNC).write_bytes(contents);
    return;
  }
  const std::string temporary_file = fmt::format("{}.{}.tmp", path.string(), generate_random_id());
  try {
    File(temporary_file, O_WRONLY | O_CREAT | O_EXCL).write_bytes(contents);
    if (::rename(temporary_file.c_str(), path.c_str()) != 0)
      throw_system_error("cannot rename {} to {}", temporary_file, path.string());
  } catch (const FatalError&) {
    ::unlink(temporary_file.c_str());
    throw;
  }
}

void replace_file_durably(const fs::path& path, std::string_view contents) {
  const File temporary_file(path.string() + ".tmp", O_WRONLY | O_CREAT | O_TRUNC);
  temporary_file.write_bytes(contents);
  temporary_file.sync_to_disk();
  if (::rename(temporary_file.get_name().c_str(), path.c_str()) != 0)
    throw_system_error("cannot rename {} to {}", temporary_file.get_name(), path.string());
  sync_directory(path.parent_path());
}

void create_directories_durably(const fs::path& directory, mode_t mode) {
  std::error_code ignored_error;
  if (directory.empty() || fs::is_directory(directory, ignored_error)) return;
  create_directories_durably(directory.parent_path(), mode);
  if (::mkdir(directory.c_str(), mode) != 0) {
    const int error_number = errno;
    if (!fs::is_directory(directory, ignored_error)) {  // another writer may have created it
      errno = error_number == EEXIST ? ENOTDIR : error_number;
      throw_system_error("cannot create the directory {}", directory.string());
    }
  }
  sync_directory(directory.parent_path());
}

void check_replaceable_file(const fs::path& path) {
  const auto status = fs::symlink_status(path);
  if (is_directory(status)) throw SystemError(EISDIR, "cannot write " + path.string());
  if (exists(status) && !is_regular_file(status)) return;
  if (::access((absolute(path).parent_path() / ".").c_str(), W_OK | X_OK) != 0)
    throw_system_error("cannot write {}", path.string());
}

void check_writable_directory(fs::path directory) {
  directory = absolute(directory.empty() ? "." : directory);
  for (; ::access((directory / ".").c_str(), W_OK | X_OK) != 0;
       directory = directory.parent_path()) {
    if (errno != ENOENT) throw_system_error("cannot write in the directory {}", directory.string());
  }
}

void sync_directory(const fs::path& directory) {
  File(directory.empty() ? "." : directory, O_RDONLY | O_DIRECTORY).sync_to_disk();
}

fs::path get_state_directory() {
  if (const auto directories = get_environment_variable("STATE_DIRECTORY"))
    return split_text(*directories, ':').front();
  if (const auto state_home = get_environment_variable("XDG_STATE_HOME"))
    return fs::path(*state_home) / "runnel";
  return fs::path(get_environment_variable("HOME").value_or(get_current_user().home)) /
         ".local/state/runnel";
}

}  // namespace runnel
