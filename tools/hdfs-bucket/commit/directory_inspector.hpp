// Finds out where the upload for a directory may be stored. It caches what it reads, so it must not
// outlive one batch. Any thread may call it. It does not retry.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "common/storage/storage.hpp"

namespace runnel::hdfs_bucket {

inline constexpr const char* uploads_directory = "_runnel/uploads";

class DirectoryInspector {
 public:
  explicit DirectoryInspector(Storage& storage) : storage_(storage) {}

  // Whether a file in `uploads_directory` is like one that is created in `directory`, which may not
  // exist yet, and is reachable by no user whom `directory` excludes.
  bool matches_uploads_directory(const std::string& directory);

  // Returns the top directory of the zone, or an empty string unless that is below the root.
  std::string find_encryption_zone(const std::string& directory);

 private:
  DirectoryAttributes find_effective_attributes(std::string directory);
  std::optional<DirectoryAttributes> fetch_attributes(const std::string& directory);

  Storage& storage_;
  std::mutex mutex_;
  std::map<std::string, std::optional<DirectoryAttributes>> attributes_by_directory_;
};

}  // namespace runnel::hdfs_bucket
