// Parses the TEMPLATE argument into a storage backend, its root, and the directory template below
// that root.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/storage/hdfs/name_node_client.hpp"
#include "common/storage/storage.hpp"

namespace runnel::hdfs_bucket {

struct DestinationOptions {
  std::string location;
  AuthOptions auth;
  std::optional<std::string> scratch;
};

struct Destination {
  std::unique_ptr<Storage> storage;
  std::string directory_template;  // empty, or ending in '/'
  bool is_local = true;
  // Contains the staging directories of all writers on this host that use this root.
  std::filesystem::path scratch_directory;
  // The path of `scratch_directory` contains the first NameNode address. These are the paths for
  // the other addresses, which an earlier run may have used.
  std::vector<std::filesystem::path> alternate_scratch_directories;

  // For HDFS, a local file whose existence shows that the root has accepted these credentials.
  std::filesystem::path login_marker;

  // Returns `scratch_directory`, and the alternates that exist.
  std::vector<std::filesystem::path> list_scratch_directories() const;
};

// Makes no storage call. `is_cancelled` is as in HttpClient::Options. Throws UsageError.
Destination parse_destination(const DestinationOptions& options,
                              const std::function<bool()>& is_cancelled, StallMonitor& stalls);

}  // namespace runnel::hdfs_bucket
