#include "common/storage/file_system_storage.hpp"

#include "common/base/environment.hpp"
#include "common/base/units.hpp"

namespace runnel {

bool FileSystemStorage::create_if_absent(const std::string& draft_path, const std::string& path) {
  return move_if_absent(draft_path, path);
}

bool FileSystemStorage::publish_upload(const std::string& upload_path, const std::string& path) {
  try {
    if (move_if_absent(upload_path, path)) return true;
  } catch (const CrossDeviceError&) {
    constexpr uint64_t max_copy_size = 256 * mebibyte;  // the copy passes through memory
    if (get_file_size(upload_path) > max_copy_size) throw;
    return publish_copy(upload_path, path);
  }
  if (!get_file_size(upload_path)) return false;
  // HDFS reports several failures only as "false". The upload is then the only copy.
  if (!get_file_size(path)) {
    throw RetryableError("{}: the rename from {} was rejected", format_location(path), upload_path);
  }
  remove_file(upload_path);  // an interrupted move has left both paths
  return false;
}

// This is rare: the caller avoids it by uploading into the target's directory.
bool FileSystemStorage::publish_copy(const std::string& upload_path, const std::string& path) {
  const auto contents = read_file_if_exists(upload_path);
  if (!contents) return false;
  const std::string copy_path = join_path(get_parent_path(path), ".runnel-" + generate_random_id());
  create_directory(get_parent_path(path));
  bool is_published = false;
  try {
    write_file(copy_path, *contents);
    is_published = get_file_size(upload_path) && move_if_absent(copy_path, path);
  } catch (const Error&) {
    if (get_file_size(copy_path)) remove_file(copy_path);
    throw;
  }
  if (!is_published) remove_file(copy_path);
  if (is_published || get_file_size(path)) {
    remove_file(upload_path);
  } else if (get_file_size(upload_path)) {
    throw RetryableError("{}: the rename from {} was rejected", format_location(path), copy_path);
  }
  return is_published;
}

}  // namespace runnel
