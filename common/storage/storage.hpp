// The interface to a storage backend: a tree of immutable files below a root.
//
// - Paths are relative to the root. Any thread may call any method.
// - The effect of a call that returns is durable.
// - No file is overwritten. Readers see a file only through create_if_absent() or
//   publish_upload(), and never see part of one. Neither requires an atomic rename: a backend may
//   copy the source conditionally and then delete it, as an object store does.
// - A call throws RetryableError if a retry may succeed. It may have taken effect nevertheless.
// - A call throws AccessError if it succeeds only after an operator has changed something.
// - A new file or directory gets the permissions, group, ACL and encryption that the backend's own
//   client would give it in its directory. Publishing keeps them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace runnel {

// The storage refuses this client, for example its login.
struct AccessError : FatalError {
  using FatalError::FatalError;
};

// The storage refuses one path, and may accept others.
struct PathRefusedError : AccessError {
  using AccessError::AccessError;
};

// A limit on space or on the number of files is reached.
struct QuotaError : PathRefusedError {
  using PathRefusedError::PathRefusedError;
};

// A component of a path is a file, where a directory is required.
struct NotADirectoryError : PathRefusedError {
  using PathRefusedError::PathRefusedError;
};

// Calls `operation`, and returns the PathRefusedError that it throws, if any.
template <class Operation>
std::optional<PathRefusedError> catch_path_refusal(const Operation& operation) {
  try {
    operation();
    return std::nullopt;
  } catch (const PathRefusedError& error) {
    return error;
  }
}

// What a directory passes on to the files and directories that are created in it.
struct DirectoryAttributes {
  std::string inherited;        // opaque: equal for two directories whose new files are alike
  std::string encryption_zone;  // its top directory, or empty unless that is below the root
  unsigned mode = 0;            // the permission bits of the directory itself
};

enum class FileAccess { inherited, owner_only };

class Storage {
 public:
  using Listing = std::map<std::string, uint64_t>;  // file sizes by name

  virtual ~Storage() = default;

  // Returns the local path or the URL of `path`, for output and messages.
  virtual std::string format_location(const std::string& path) const = 0;

  // Returns the number of concurrent calls beyond which throughput does not improve.
  virtual size_t get_max_concurrency() const { return 1; }

  virtual void create_directory(const std::string& path) = 0;

  // False only if no directory can be an encryption zone.
  virtual bool may_have_encryption_zones() { return true; }

  // Returns nullopt if `path` does not exist. An empty `path` is the root.
  virtual std::optional<DirectoryAttributes> get_directory_attributes(const std::string& path) = 0;

  // These create `path`, which must never have been used, in a directory that exists. A failure may
  // leave a partial file there.
  virtual void upload_file(const std::filesystem::path& local_path, const std::string& path,
                           FileAccess access) = 0;
  virtual void write_file(const std::string& path, std::string_view contents) = 0;

  // For log entries. Atomically creates `path` with the contents of `draft_path`, so that at most
  // one of several concurrent callers succeeds, and then removes the draft. Returns false if `path`
  // exists or the draft does not; deleting a draft therefore fences its writer. After a failure,
  // both files may exist.
  virtual bool create_if_absent(const std::string& draft_path, const std::string& path) = 0;

  // For data files. Makes the upload visible at `path`, unless `path` exists, and removes the
  // upload. Idempotent: any writer may repeat it, also concurrently or after a partial failure, and
  // a missing upload counts as published. Returns whether this call made the file visible. Creates
  // missing parent directories, or throws PathRefusedError.
  virtual bool publish_upload(const std::string& upload_path, const std::string& path) = 0;

  // These return nullopt if `path` does not exist.
  virtual std::optional<uint64_t> get_file_size(const std::string& path) = 0;
  virtual std::optional<std::string> read_file_if_exists(const std::string& path) = 0;

  // A missing `directory` is empty.
  virtual Listing list_files(const std::string& directory) = 0;

  // Also removes an empty directory. A missing file is not an error.
  virtual void remove_file(const std::string& path) = 0;
};

// Returns the directory that contains `path`. The root is the empty string.
inline std::string get_parent_path(std::string_view path) {
  const size_t slash_index = path.rfind('/');
  return std::string(path.substr(0, slash_index == std::string_view::npos ? 0 : slash_index));
}

inline std::string join_path(std::string_view directory, std::string_view name) {
  return directory.empty() ? std::string(name) : fmt::format("{}/{}", directory, name);
}

}  // namespace runnel
