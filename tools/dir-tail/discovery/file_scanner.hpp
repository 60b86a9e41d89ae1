// Finds the files that match the globs, and watches their directories for changes. inotify misses
// events on a network file system and for links, so it only supplements the periodic scan.
#pragma once

#include <sys/inotify.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/regex/regex.hpp"
#include "tools/dir-tail/discovery/posix_file_system.hpp"

namespace runnel::dir_tail {

class FileScanner {
 public:
  // The inotify events for matching paths.
  struct Changes {
    std::vector<std::string> modified_paths;  // without duplicates
    double fill_ratio = 0;                    // of the kernel's queue, as for Linger::end_round()
    bool has_new_copy = false;   // a rotation of a matching path was created, as by copytruncate
    bool has_new_names = false;  // a path was created or renamed
  };

  // If `name_pattern` is set, a file's name must match that regex too. Without
  // `signals_creation`, get_creation_descriptor() is -1.
  FileScanner(const std::vector<std::string>& globs, const std::optional<std::string>& name_pattern,
              bool signals_creation);

  const std::vector<std::string>& get_absolute_globs() const { return globs_; }

  // Returns the matching regular files, least recently modified first. Logs each new
  // dangling link.
  FileSelection scan_files();

  // Returns the number of files and directories of the last scan, which determines its cost.
  size_t get_entry_count() const { return entry_count_; }
  // Returns whether take_changes() has every change of the files that are not links.
  bool sees_all_changes() const { return sees_all_changes_; }

  // The descriptor is readable when take_changes() has events to read. It is -1 without inotify.
  int get_descriptor() const { return inotify_.get_descriptor(); }

  // This one is readable only when a file is created. take_changes() drains it too.
  int get_creation_descriptor() const { return creation_inotify_.get_descriptor(); }

  Changes take_changes();

 private:
  struct WatchedName {
    std::string path;  // empty if it does not match
    uint64_t last_read_number = 0;
  };
  struct WatchedDirectory {
    std::string path;
    StringMap<WatchedName> names;  // of the modified files, since the last scan
  };

  void add_change(const inotify_event& event, Changes& changes);
  std::string find_matching_path(const std::string& directory, std::string_view name);
  void watch_directory(const std::string& directory);
  bool matches_name_pattern(std::string_view path);

  std::vector<std::string> globs_;
  std::optional<Regex> name_pattern_;
  std::set<std::string> dangling_links_;
  File inotify_;
  File creation_inotify_;
  std::unordered_map<int, WatchedDirectory> watched_directories_;  // by watch descriptor
  Buffer event_buffer_;
  uint64_t read_number_ = 0;  // counts the calls of take_changes()
  size_t entry_count_ = 0;
  bool sees_all_changes_ = true;
};

}  // namespace runnel::dir_tail
