// Selects the files of a batch that must not delay the others: a large number of small files, as
// one sender creates with random times or header values. A wrong selection only delays a file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/base/units.hpp"
#include "tools/hdfs-bucket/staging/commit_batch.hpp"

namespace runnel::hdfs_bucket {

class ScatterDetector {
 public:
  static constexpr uint64_t max_small_file_size = 64 * kibibyte;
  static constexpr size_t min_scattered_file_count = 32;

  // `small_files` are those of one batch. Returns whether each is scattered. `now_ms` is the wall
  // clock.
  std::vector<bool> select_scattered_files(const std::vector<const ClosedFile*>& small_files,
                                           int64_t now_ms);

 private:
  uint64_t batch_count_ = 0;
  std::map<std::string, uint64_t> recent_directories_;  // with the number of their last batch
};

}  // namespace runnel::hdfs_bucket
