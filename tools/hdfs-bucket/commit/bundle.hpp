// Many small files, packed into one:
//
//   runnel-bundle 1
//   SIZE BUCKET_END_MS RECORD_COUNT PATH   then a NUL and SIZE bytes, for each file
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/hdfs-bucket/staging/commit_batch.hpp"

namespace runnel::hdfs_bucket {

struct BundledFile {
  ClosedFile metadata;  // it has no local path
  std::string contents;
};

std::string serialize_bundle(const std::vector<BundledFile>& files);

// Throws a FatalError that names `file_name`.
std::vector<BundledFile> parse_bundle(std::string_view text, std::string_view file_name);

}  // namespace runnel::hdfs_bucket
