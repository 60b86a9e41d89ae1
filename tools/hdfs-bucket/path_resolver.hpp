// Maps a record to the path of its file, relative to the root.
//
// Text from a record always stays within one visible path component. It cannot escape from the
// root, add a directory level, or hide a file from Hive and Spark with a leading '.' or '_'.
#pragma once

#include <string>
#include <string_view>

#include "common/template/template.hpp"
#include "tools/hdfs-bucket/staging/file_set.hpp"

namespace runnel::hdfs_bucket {

// A directory that starts further ahead of the clock is not tracked for _SUCCESS, or wrong times
// would stay in every commit log entry for months. An event that is on time makes it tracked.
inline constexpr Duration max_tracked_lead = std::chrono::days(1);

struct PathOptions {
  std::string prefix = "part-";
  std::string suffix;
  Codec codec = Codec::none;
  std::string zone;
  Rounding rounding;
  bool uses_arrival_time = false;
};

// A partition value is escaped as Hive does it. In a name, letters, digits, "-._=" and printable
// non-ASCII characters are kept. Any other byte, and a leading '.' or '_', becomes ~XX. An empty
// `value` becomes "~". Distinct values give distinct results.
void append_escaped_component(std::string_view value, PathRole role, Buffer& output);

class PathResolver {
 public:
  // Throws UsageError.
  PathResolver(const std::string& directory_template, const PathOptions& options,
               bool allows_colons);

  // Returns the path of the record's file up to its unique id, valid until the next call. Marks a
  // record for which the template cannot be expanded. All marked records go to _rejected/.
  std::string_view resolve_stem(Record& record);

  // These refer to the record of the last resolve_stem() call.
  int64_t get_event_time() const { return accepted_template_.get_time(); }
  FileAttributes get_file_attributes(const Record& record);

  // Makes get_file_attributes() set `bucket_end_ms`. Throws UsageError if the directory template
  // does not depend on the time.
  void track_bucket_ends();

 private:
  int64_t compute_tracked_bucket_end(int64_t event_time_ms);
  int64_t compute_bucket_end(int64_t event_time_ms);
  std::optional<int64_t> find_local_bucket_end(int64_t local_seconds);

  PathOptions options_;
  Template accepted_template_;
  Template rejected_template_;
  Template directory_template_;              // in UTC, so that it expands local times unchanged
  std::optional<Zone> zone_;                 // set by track_bucket_ends()
  std::pair<int64_t, int64_t> cached_span_;  // a half-open range of local seconds in one directory
};

}  // namespace runnel::hdfs_bucket
