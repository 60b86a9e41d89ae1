// Tests, by content, whether one file is a rotated copy of another.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/dir-tail/checkpoint/file_checkpoint.hpp"

namespace runnel::dir_tail {

// Returns whether the first `copy_size` bytes of `copy` are a prefix of `original`. Only
// Fingerprint::sample_size bytes at each end are compared.
bool is_prefix_copy(const ByteSource& copy, uint64_t copy_size, const ByteSource& original);

// Returns whether `path` is named like a rotation of the file or the log of `checkpoint`.
bool is_named_as_rotation(std::string_view path, const FileCheckpoint& checkpoint);

// Returns whether `candidate` is the version of a corrupt archive that `checkpoint` describes.
// Measures an archive that has the same modification time.
bool is_same_corrupt_archive(const FileCheckpoint& checkpoint, ByteSource& candidate);

// If `candidate` has the content that `checkpoint` describes, returns that checkpoint with the path
// and the fingerprint of `candidate`. `prefix` is the last read_prefix() of the checkpoint's file,
// or empty if this run has not opened it. An archive is measured only if its head matches.
std::optional<FileCheckpoint> match_copy(const FileCheckpoint& checkpoint, std::string_view prefix,
                                         ByteSource& candidate, const std::string& candidate_path);

}  // namespace runnel::dir_tail
