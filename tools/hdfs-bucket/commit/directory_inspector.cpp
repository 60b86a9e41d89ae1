#include "tools/hdfs-bucket/commit/directory_inspector.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr unsigned group_and_other_search_bits = 0011;

}  // namespace

bool DirectoryInspector::matches_uploads_directory(const std::string& directory) {
  const DirectoryAttributes uploads = find_effective_attributes(uploads_directory);
  const DirectoryAttributes target = find_effective_attributes(directory);
  return uploads.inherited == target.inherited && (uploads.mode & ~target.mode) == 0;
}

std::string DirectoryInspector::find_encryption_zone(const std::string& directory) {
  return find_effective_attributes(directory).encryption_zone;
}

// A directory that is missing will inherit from its nearest ancestor. The mode has only the bits
// that all directories below the root have, since the root's mode protects the uploads too.
DirectoryAttributes DirectoryInspector::find_effective_attributes(std::string directory) {
  std::optional<DirectoryAttributes> nearest;
  unsigned mode = group_and_other_search_bits;
  for (; !directory.empty(); directory = get_parent_path(directory)) {
    const auto attributes = fetch_attributes(directory);
    if (attributes) mode &= attributes->mode;
    if (!nearest) nearest = attributes;
  }
  DirectoryAttributes effective =
      nearest ? *nearest : fetch_attributes("").value_or(DirectoryAttributes());
  effective.mode = mode;
  return effective;
}

// Returns nullopt also if an ancestor is a file, or denies access.
std::optional<DirectoryAttributes> DirectoryInspector::fetch_attributes(
    const std::string& directory) {
  if (const std::scoped_lock lock(mutex_); attributes_by_directory_.contains(directory)) {
    return attributes_by_directory_.at(directory);
  }
  std::optional<DirectoryAttributes> attributes;
  const auto refusal =
      catch_path_refusal([&] { attributes = storage_.get_directory_attributes(directory); });
  if (refusal && directory.empty()) throw AccessError("{}", refusal->what());
  if (refusal) return std::nullopt;  // not cached, so that a retry sees an operator's fix
  const std::scoped_lock lock(mutex_);
  return attributes_by_directory_[directory] = attributes;
}

}  // namespace runnel::hdfs_bucket
