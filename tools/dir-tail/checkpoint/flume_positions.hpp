// Reads the position file of Flume's Taildir source.
#pragma once

#include <string>
#include <vector>

#include "tools/dir-tail/checkpoint/file_checkpoint.hpp"

namespace runnel::dir_tail {

// Sets only `inode`, `acked_position` and `path`.
std::vector<FileCheckpoint> read_flume_positions(const std::string& path);

}  // namespace runnel::dir_tail
