// Operations on whole files and directories. Each throws a FatalError that names the path.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace runnel {

// Throws if the file is larger than `max_size`.
std::string read_file(const std::filesystem::path& path, size_t max_size);

// Replaces the file atomically: readers see the old contents or all of the new. It does not sync.
void replace_file(const std::filesystem::path& path, std::string_view contents);

// Like replace_file(), but synced, so it survives a power failure. The caller must be the only
// writer of `path`.
void replace_file_durably(const std::filesystem::path& path, std::string_view contents);

// Creates `directory` and its missing parents, and syncs their entries.
void create_directories_durably(const std::filesystem::path& directory, mode_t mode = 0777);

// For --check. The first throws if replace_file() would lack a directory or a permission. The
// second throws unless this user can write in `directory`, or else create it.
void check_replaceable_file(const std::filesystem::path& path);
void check_writable_directory(std::filesystem::path directory);

// Syncs the entries of `directory`. An empty path is the current directory.
void sync_directory(const std::filesystem::path& directory);

// Returns the directory for persistent state: systemd's $STATE_DIRECTORY, or runnel/ in the XDG
// state directory. It may not exist yet.
std::filesystem::path get_state_directory();

}  // namespace runnel
