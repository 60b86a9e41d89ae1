// The uploads of a root: files that are stored, but not published yet. Each has a name that is
// never reused, and is pending exactly while `uploads_directory` has a file of that name:
//
//   WRITER-SECOND-ID       the data itself
//   WRITER-SECOND-ID.ref   a reference: the line "runnel-upload 1", and a line with a DIRECTORY.
//                          The data is in DIRECTORY/.runnel-WRITER-SECOND-ID, which readers skip
//
// A file gets its group, ACL and encryption key when it is created, and a rename keeps them. So a
// reference is used unless the target's directory matches `uploads_directory`. It is written before
// its data and removed after it, so garbage collection finds all data without searching the root.
//
// A DataNode may create a file long after its writer has died or timed out. So a deleted reference
// whose data is missing stays as a tombstone, NAME.deleted, which no entry can publish.
//
// A file whose directory refuses it is quarantined in `_rejected/unplaced` of the root, or of its
// encryption zone. If that is refused too, the call fails with a QuarantineError.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common/storage/storage.hpp"
#include "tools/hdfs-bucket/commit/directory_inspector.hpp"
#include "tools/hdfs-bucket/commit/storage_executor.hpp"
#include "tools/hdfs-bucket/staging/commit_batch.hpp"

namespace runnel::hdfs_bucket {

inline constexpr std::string_view success_marker_suffix = "/_SUCCESS";
inline constexpr const char* bundles_directory = "_runnel/bundles";

// A writer whose newest upload is older than this is considered dead. That is safe if it is only
// slow: it then uploads its batch again.
inline constexpr int64_t writer_timeout_seconds = int64_t{15} * 60;

// A file's directory refuses it, and it cannot be quarantined.
struct QuarantineError : AccessError {
  using AccessError::AccessError;
};

struct UploadName {
  StreamId writer_id = 0;
  int64_t created_at_seconds = 0;

  static std::string generate_name(StreamId writer_id);
  // A malformed name gives zeros, so that its upload counts as orphaned.
  static UploadName parse_name(std::string_view name);
  bool is_expired() const;
};

bool is_quarantine_path(std::string_view path);
bool is_bundle_path(std::string_view path);

// Any thread may call it. Each call retries through the executor.
class UploadStore {
 public:
  using Uploads = std::map<std::string, std::string>;  // target paths by upload name

  // `publish_callback` is called for each file that is made visible, from one thread at a time.
  UploadStore(Storage& storage, StorageExecutor& executor, StreamId writer_id,
              std::function<void(const std::string& path)> publish_callback)
      : storage_(storage),
        executor_(executor),
        writer_id_(writer_id),
        publish_callback_(std::move(publish_callback)) {}

  // The target of a file may be in quarantine. A _SUCCESS that is refused has no upload.
  Uploads upload_files(const std::vector<ClosedFile>& files);

  // Returns whether this call made the upload visible. Another writer may have rights that this one
  // lacks, so its uploads are quarantined only if they are still pending at `grace_deadline`.
  bool publish_upload(const std::string& name, const std::string& path,
                      Clock::time_point grace_deadline);

  // No entry may publish `name` afterwards.
  void delete_upload(const std::string& name);

  // Whether the data of an upload that is no longer pending is found nowhere.
  bool is_upload_lost(const std::string& name, const std::string& path);

  // Removes the data of a tombstone, and the tombstone itself unless that data may yet appear.
  void sweep_tombstone(const std::string& tombstone_name);
  static bool is_tombstone(std::string_view name);

 private:
  bool try_upload_file(const ClosedFile& file, std::string& name, std::string& path,
                       DirectoryInspector& inspector);
  std::optional<PathRefusedError> store_data(const ClosedFile& file, const std::string& path,
                                             std::string& name, DirectoryInspector& inspector);
  std::optional<std::string> move_to_target(const std::string& name, const std::string& path,
                                            Clock::time_point grace_deadline);
  std::optional<std::string> quarantine_upload(const std::string& name, const std::string& path,
                                               const PathRefusedError& refusal);
  void log_quarantine(const PathRefusedError& refusal, const std::string& path,
                      const std::string& stored_path) const;
  void remove_upload(const std::string& name);
  void remove_tombstone_data(const std::string& tombstone_name);

  Storage& storage_;
  StorageExecutor& executor_;
  StreamId writer_id_;
  std::mutex callback_mutex_;
  std::function<void(const std::string& path)> publish_callback_;
};

}  // namespace runnel::hdfs_bucket
