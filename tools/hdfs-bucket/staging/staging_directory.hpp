// One writer's directory of batches, inside the scratch directory. The writer locks it for its
// lifetime, so a directory that can be locked has been abandoned.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "common/base/file.hpp"
#include "common/delivery/cursor.hpp"

namespace runnel::hdfs_bucket {

class StagingDirectory {
 public:
  static StagingDirectory create_for_writer(const std::filesystem::path& scratch,
                                            StreamId writer_id);

  // Locks and returns one abandoned directory in `scratch`, if there is any.
  static std::optional<StagingDirectory> adopt_abandoned_directory(
      const std::filesystem::path& scratch);

  StreamId get_writer_id() const;
  const std::filesystem::path& get_directory() const { return directory_; }

  // Returns the oldest batch first.
  std::vector<std::filesystem::path> list_batch_directories() const;
  std::filesystem::path get_batch_directory(uint64_t batch_number) const;

  // The removal is durable when this returns.
  void remove_batches() const;
  void remove_directory() const;

 private:
  explicit StagingDirectory(std::filesystem::path directory);

  std::filesystem::path directory_;
  File lock_;
};

}  // namespace runnel::hdfs_bucket
