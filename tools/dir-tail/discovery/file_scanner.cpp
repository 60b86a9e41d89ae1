#include "tools/dir-tail/discovery/file_scanner.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "tools/dir-tail/discovery/glob.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

constexpr size_t max_logged_link_count = 10;  // for each scan
// A quarter of the default of fs.inotify.max_queued_events. An overflow only causes a scan.
constexpr size_t max_lingering_event_count = 4096;
constexpr size_t event_buffer_size = mebibyte;

}  // namespace

FileScanner::FileScanner(const std::vector<std::string>& globs,
                         const std::optional<std::string>& name_pattern, bool signals_creation)
    : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify"),
      creation_inotify_(signals_creation ? ::inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1,
                        "inotify") {
  if (!inotify_) {
    log::warning("inotify is not available, so files are checked for new lines once a second");
  }
  for (const std::string& pattern : globs) globs_.push_back(make_absolute_glob(pattern));
  if (name_pattern) name_pattern_.emplace(*name_pattern);
}

bool FileScanner::matches_name_pattern(std::string_view path) {
  return !name_pattern_ || name_pattern_->find_match(get_file_name(path)) == Regex::Result::match;
}

void FileScanner::watch_directory(const std::string& directory) {
  const int watch_id = ::inotify_add_watch(get_descriptor(), directory.c_str(),
                                           IN_MODIFY | IN_CREATE | IN_MOVE | IN_ONLYDIR);
  const int error_number = errno;
  // After a failure, the creation of a file is only noticed later.
  if (creation_inotify_)
    ::inotify_add_watch(get_creation_descriptor(), directory.c_str(), IN_CREATE | IN_ONLYDIR);
  if (watch_id < 0) {
    sees_all_changes_ &=
        error_number == ENOENT || error_number == ENOTDIR || error_number == EACCES;
  } else if (watched_directories_.insert_or_assign(watch_id, WatchedDirectory{directory}).second) {
    sees_all_changes_ &= !is_network_file_system(directory);
  }
}

FileSelection FileScanner::scan_files() {
  std::vector<std::string> paths;
  PathErrors directory_errors;
  entry_count_ = 0;
  // It includes the directories that no glob reaches any more, which are not watched again.
  for (auto& [watch_id, directory] : watched_directories_) directory.names.clear();
  for (const std::string& pattern : globs_) {
    GlobExpansion expansion = expand_glob(pattern, directory_errors);
    entry_count_ += expansion.directories.size() + expansion.paths.size();
    for (const std::string& directory : expansion.directories) watch_directory(directory);
    for (std::string& path : expansion.paths) {
      if (matches_name_pattern(path)) paths.push_back(std::move(path));
    }
  }
  FileSelection selection = select_regular_files(std::move(paths));
  selection.errors.merge(directory_errors);
  // It is no warning, because a link also dangles during a healthy rotation.
  size_t logged_count = 0;
  for (const std::string& path : selection.dangling_links) {
    if (!dangling_links_.contains(path) && ++logged_count <= max_logged_link_count)
      log::info("{} is a link to a file that does not exist", path);
  }
  dangling_links_ = selection.dangling_links;
  return selection;
}

// Returns "" if the file is not followed.
std::string FileScanner::find_matching_path(const std::string& directory, std::string_view name) {
  const std::string path = std::filesystem::path(directory) / name;
  const auto matches_path = [&](const std::string& pattern) { return matches_glob(pattern, path); };
  return std::ranges::any_of(globs_, matches_path) && matches_name_pattern(path) ? path : "";
}

// There is an event for every write, so the match of a modified name is cached.
void FileScanner::add_change(const inotify_event& event, Changes& changes) {
  changes.has_new_names |= (event.mask & (IN_Q_OVERFLOW | IN_ISDIR)) != 0;
  if ((event.mask & IN_IGNORED) != 0) watched_directories_.erase(event.wd);
  const auto entry = watched_directories_.find(event.wd);
  if (entry == watched_directories_.end() || event.len == 0) return;
  auto& [directory, names] = entry->second;
  const std::string_view name = event.name;
  if ((event.mask & IN_MODIFY) == 0) {
    changes.has_new_names |= !find_matching_path(directory, name).empty();
    const std::string_view log_name = remove_rotation_suffix(name);
    changes.has_new_copy |= (event.mask & IN_CREATE) != 0 && log_name != name &&
                            !has_archive_extension(name) &&
                            !find_matching_path(directory, log_name).empty();
    return;
  }
  auto cached = names.find(name);
  if (cached == names.end())
    cached = names.emplace(name, WatchedName{find_matching_path(directory, name)}).first;
  auto& [path, last_read_number] = cached->second;
  if (!path.empty() && std::exchange(last_read_number, read_number_) != read_number_)
    changes.modified_paths.push_back(path);
}

FileScanner::Changes FileScanner::take_changes() {
  Changes changes;
  ++read_number_;
  char* const events = event_buffer_.reserve_bytes(event_buffer_size);
  if (creation_inotify_) std::ignore = ::read(get_creation_descriptor(), events, event_buffer_size);
  const ssize_t size = ::read(get_descriptor(), events, event_buffer_size);
  size_t event_count = 0;
  for (ssize_t offset = 0; offset < size; ++event_count) {
    const auto& event = *reinterpret_cast<const inotify_event*>(events + offset);
    offset += static_cast<ssize_t>(sizeof(inotify_event) + event.len);
    add_change(event, changes);
  }
  changes.fill_ratio = static_cast<double>(event_count) / max_lingering_event_count;
  return changes;
}

}  // namespace runnel::dir_tail
