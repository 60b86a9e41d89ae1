#include "tools/hdfs-bucket/commit/upload_store.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr std::string_view quarantine_directory = "_rejected/unplaced";
constexpr std::string_view reference_suffix = ".ref";
constexpr std::string_view tombstone_suffix = ".deleted";
constexpr std::string_view reference_version_line = "runnel-upload 1\n";

bool is_reference(std::string_view name) { return name.ends_with(reference_suffix); }

std::string get_pending_path(std::string_view name) { return join_path(uploads_directory, name); }

std::string get_hidden_path(std::string_view directory, std::string_view name) {
  return join_path(directory, fmt::format(".runnel-{}", name.substr(0, name.find('.'))));
}

std::string get_data_path(const std::string& name, const std::string& target_path) {
  return is_reference(name) ? get_hidden_path(get_parent_path(target_path), name)
                            : get_pending_path(name);
}

// The file's name is its target path with "%2F" for each '/', so that an operator can move it
// there. A long one keeps its end, which has the unique id and the extension.
std::string find_quarantine_path(const std::string& path, DirectoryInspector& inspector) {
  constexpr size_t max_name_size = 255;
  std::string name;
  for (const char c : path) name += c == '/' ? "%2F" : c == '%' ? "%25" : std::string(1, c);
  while (name.size() > max_name_size || (name.front() & 0xC0) == 0x80) name.erase(0, 1);
  const std::string zone = inspector.find_encryption_zone(get_parent_path(path));
  return join_path(join_path(zone, quarantine_directory), name);
}

}  // namespace

std::string UploadName::generate_name(StreamId writer_id) {
  return fmt::format("{:016x}-{}-{}", writer_id, get_epoch_millis() / 1000, generate_random_id());
}

UploadName UploadName::parse_name(std::string_view name) {
  const auto fields = split_text(name, '-');
  if (fields.size() != 3) return {};
  return {parse_integer<StreamId>(fields[0], 16).value_or(0),
          parse_integer<int64_t>(fields[1]).value_or(0)};
}

bool UploadName::is_expired() const {
  return created_at_seconds <= get_epoch_millis() / 1000 - writer_timeout_seconds;
}

bool is_quarantine_path(std::string_view path) {
  return ("/" + get_parent_path(path)).ends_with(fmt::format("/{}", quarantine_directory));
}

bool is_bundle_path(std::string_view path) { return get_parent_path(path) == bundles_directory; }

UploadStore::Uploads UploadStore::upload_files(const std::vector<ClosedFile>& files) {
  DirectoryInspector inspector(storage_);
  Uploads uploads;
  std::mutex mutex;
  executor_.get_thread_pool().run_in_parallel(
      files.size(), storage_.get_max_concurrency(), [&](size_t i) {
        std::string name;
        std::string path;
        bool is_uploaded = false;
        executor_.retry_with_backoff(
            [&] { is_uploaded = try_upload_file(files[i], name, path, inspector); });
        const std::scoped_lock lock(mutex);
        if (is_uploaded) uploads[name] = path;
      });
  return uploads;
}

// Sets the upload's `name` and its target `path`. Returns false if the file is dropped.
bool UploadStore::try_upload_file(const ClosedFile& file, std::string& name, std::string& path,
                                  DirectoryInspector& inspector) {
  // A failed attempt may have left a partial file, which no entry lists.
  if (!name.empty()) remove_upload(name);
  path = file.path;
  const auto refusal = store_data(file, path, name, inspector);
  if (!refusal) return true;
  if (is_bundle_path(path)) throw QuarantineError("{}", refusal->what());
  if (path.ends_with(success_marker_suffix)) {
    log_quarantine(*refusal, path, "");
    return false;
  }
  path = find_quarantine_path(file.path, inspector);
  if (store_data(file, path, name, inspector)) {
    throw QuarantineError("{}; {} is not writable either", refusal->what(),
                          storage_.format_location(get_parent_path(path)));
  }
  log_quarantine(*refusal, file.path, path);
  return true;
}

// Uploads `file` under a new `name`. Returns the refusal of the directory of `path`, if any.
std::optional<PathRefusedError> UploadStore::store_data(const ClosedFile& file,
                                                        const std::string& path, std::string& name,
                                                        DirectoryInspector& inspector) {
  const std::string directory = get_parent_path(path);
  // Outside its own directory, nothing restricts the data as that directory would.
  const FileAccess access =
      path != file.path || is_bundle_path(path) ? FileAccess::owner_only : FileAccess::inherited;
  if (inspector.matches_uploads_directory(directory)) {
    name = UploadName::generate_name(writer_id_);
    storage_.upload_file(file.local_path, get_pending_path(name), access);
    return std::nullopt;
  }
  if (auto refusal = catch_path_refusal([&] { storage_.create_directory(directory); })) {
    return refusal;
  }
  name = UploadName::generate_name(writer_id_).append(reference_suffix);
  storage_.write_file(get_pending_path(name),
                      fmt::format("{}{}\n", reference_version_line, directory));
  const std::string data_path = get_hidden_path(directory, name);
  auto refusal =
      catch_path_refusal([&] { storage_.upload_file(file.local_path, data_path, access); });
  if (refusal) {
    catch_path_refusal([&] { storage_.remove_file(data_path); });  // a quota may leave a part
    storage_.remove_file(get_pending_path(name));
  }
  return refusal;
}

bool UploadStore::publish_upload(const std::string& name, const std::string& path,
                                 Clock::time_point grace_deadline) {
  int attempt_count = 0;
  std::optional<std::string> published_path;
  executor_.retry_with_backoff([&] {
    ++attempt_count;
    published_path = move_to_target(name, path, grace_deadline);
  });
  if (is_reference(name)) {
    executor_.retry_with_backoff([&] { storage_.remove_file(get_pending_path(name)); });
  }
  // After a retry, the attempt that failed has most likely published the file.
  if (!published_path && attempt_count > 1) {
    executor_.retry_with_backoff([&] {
      catch_path_refusal([&] {
        if (storage_.get_file_size(path)) published_path = path;
      });
    });
  }
  if (!published_path) return false;
  const std::scoped_lock lock(callback_mutex_);
  publish_callback_(*published_path);
  return true;
}

// Returns the path at which this call has made the file visible, if it has.
std::optional<std::string> UploadStore::move_to_target(const std::string& name,
                                                       const std::string& path,
                                                       Clock::time_point grace_deadline) {
  bool is_published = false;
  const auto refusal = catch_path_refusal(
      [&] { is_published = storage_.publish_upload(get_data_path(name, path), path); });
  if (!refusal) return is_published ? std::optional(path) : std::nullopt;
  const UploadName upload = UploadName::parse_name(name);
  const bool has_other_owner = upload.writer_id != writer_id_ && !upload.is_expired();
  while (storage_.get_file_size(get_pending_path(name))) {
    if (!has_other_owner || Clock::now() >= grace_deadline || executor_.is_cancelled()) {
      return quarantine_upload(name, path, *refusal);
    }
    executor_.sleep_for(Duration(100));
  }
  return std::nullopt;
}

// No writer can commit until the head is applied, so one directory must not block it.
std::optional<std::string> UploadStore::quarantine_upload(const std::string& name,
                                                          const std::string& path,
                                                          const PathRefusedError& refusal) {
  const std::string data_path = get_data_path(name, path);
  if (path.ends_with(success_marker_suffix)) {
    const bool is_removed = !catch_path_refusal([&] { storage_.remove_file(data_path); });
    if (!is_removed && !is_reference(name)) throw QuarantineError("{}", refusal.what());
    log_quarantine(refusal, path, "");
    return std::nullopt;
  }
  if (is_reference(name)) {
    // Its directory has changed since the upload. Elsewhere the data would be less protected.
    log::error("{}; the file stays in {}; rename it to {}", refusal.what(),
               storage_.format_location(data_path), storage_.format_location(path));
    return std::nullopt;
  }
  DirectoryInspector inspector(storage_);
  std::string quarantine_path = find_quarantine_path(path, inspector);
  bool is_moved = false;
  if (is_quarantine_path(path) || is_bundle_path(path) ||
      catch_path_refusal([&] { is_moved = storage_.publish_upload(data_path, quarantine_path); })) {
    throw QuarantineError("{}; the data is kept in {}", refusal.what(),
                          storage_.format_location(data_path));
  }
  if (!is_moved) return std::nullopt;
  log_quarantine(refusal, path, quarantine_path);
  return quarantine_path;
}

// `stored_path` is empty for a _SUCCESS, which is dropped.
void UploadStore::log_quarantine(const PathRefusedError& refusal, const std::string& path,
                                 const std::string& stored_path) const {
  if (stored_path.empty()) {
    log::write_rate_limited("refused marker", "{} is not written: {}",
                            storage_.format_location(path), refusal.what());
  } else {
    log::write_rate_limited("quarantined file", "a file for {} is quarantined as {}: {}",
                            storage_.format_location(get_parent_path(path)),
                            storage_.format_location(stored_path), refusal.what());
  }
}

void UploadStore::delete_upload(const std::string& name) {
  executor_.retry_with_backoff([&] { remove_upload(name); });
}

void UploadStore::remove_upload(const std::string& name) {
  if (!is_reference(name)) return storage_.remove_file(get_pending_path(name));
  const std::string tombstone_name = name + std::string(tombstone_suffix);
  storage_.publish_upload(get_pending_path(name), get_pending_path(tombstone_name));
  remove_tombstone_data(tombstone_name);
}

bool UploadStore::is_tombstone(std::string_view name) { return name.ends_with(tombstone_suffix); }

void UploadStore::sweep_tombstone(const std::string& tombstone_name) {
  executor_.retry_with_backoff([&] { remove_tombstone_data(tombstone_name); });
}

void UploadStore::remove_tombstone_data(const std::string& tombstone_name) {
  const std::string tombstone_path = get_pending_path(tombstone_name);
  const bool is_expired = UploadName::parse_name(tombstone_name).is_expired();
  bool has_removed_data = false;
  const auto refusal = catch_path_refusal([&] {
    const std::string contents = storage_.read_file_if_exists(tombstone_path).value_or("");
    std::string_view directory = contents;
    // The data is uploaded only once its reference is complete.
    if (!consume_prefix(directory, reference_version_line) || !directory.ends_with('\n')) return;
    directory.remove_suffix(1);
    const std::string data_path = get_hidden_path(directory, tombstone_name);
    if (!storage_.get_file_size(data_path)) return;
    storage_.remove_file(data_path);
    has_removed_data = true;
  });
  if (refusal && is_expired) {
    log::write_rate_limited("orphaned upload", "cannot delete the orphaned upload {}: {}",
                            get_hidden_path("", tombstone_name), refusal->what());
  }
  if (has_removed_data || is_expired) storage_.remove_file(tombstone_path);
}

bool UploadStore::is_upload_lost(const std::string& name, const std::string& path) {
  if (path.ends_with(success_marker_suffix)) return false;
  bool is_lost = false;
  executor_.retry_with_backoff([&] {
    DirectoryInspector inspector(storage_);
    // A path that cannot be examined proves nothing.
    catch_path_refusal([&] {
      is_lost = !storage_.get_file_size(path) &&
                !storage_.get_file_size(get_data_path(name, path)) &&
                !storage_.get_file_size(find_quarantine_path(path, inspector));
    });
  });
  return is_lost;
}

}  // namespace runnel::hdfs_bucket
