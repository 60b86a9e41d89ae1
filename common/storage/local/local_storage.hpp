// Storage in a local directory. An upload is a hard link, not a copy, if the directories of both
// paths are on one mount and pass on the same group and ACL.
#pragma once

#include <utility>

#include "common/process/stall.hpp"
#include "common/storage/file_system_storage.hpp"

namespace runnel {

// Throws the PathRefusedError for `error_number`, or returns if it is another kind of error.
void throw_if_local_refusal(int error_number, std::string_view message);

class LocalStorage : public FileSystemStorage {
 public:
  // A call that blocks, as on a hung NFS mount, is reported to `stalls` unless that is null.
  explicit LocalStorage(std::filesystem::path root, StallMonitor* stalls = nullptr)
      : root_(std::move(root)), stalls_(stalls) {}

  std::string format_location(const std::string& path) const override { return root_ / path; }
  size_t get_max_concurrency() const override { return 16; }
  void create_directory(const std::string& path) override;
  std::optional<DirectoryAttributes> get_directory_attributes(const std::string& path) override;
  void upload_file(const std::filesystem::path& local_path, const std::string& path,
                   FileAccess access) override;
  void write_file(const std::string& path, std::string_view contents) override;
  std::optional<uint64_t> get_file_size(const std::string& path) override;
  std::optional<std::string> read_file_if_exists(const std::string& path) override;
  Listing list_files(const std::string& directory) override;
  void remove_file(const std::string& path) override;

 private:
  bool move_if_absent(const std::string& source_path, const std::string& target_path) override;

  // Calls `operation` under a StallWatch, and translates its errors to those of Storage.
  template <class Operation>
  auto run_operation(const std::string& path, const Operation& operation) const;

  std::filesystem::path root_;
  StallMonitor* stalls_;
};

}  // namespace runnel
