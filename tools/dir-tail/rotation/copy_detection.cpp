#include "tools/dir-tail/rotation/copy_detection.hpp"

#include <algorithm>

#include "tools/dir-tail/bytes/archive_file.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// A copy is short if lines were appended, and read, between the copy and the truncation. No
// checksum covers its last bytes, so it must also have a rotated name and be older than those
// lines.
bool may_be_short_copy(const FileCheckpoint& checkpoint, const FileInfo& info,
                       const std::string& path) {
  if (info.id.inode == checkpoint.inode) return info.size == checkpoint.final_size;
  if (info.size == checkpoint.final_size && path == checkpoint.path) return true;
  if (!checkpoint.has_modification_time()) return is_numbered_rotation(path, checkpoint.path);
  return is_named_as_rotation(path, checkpoint) &&
         info.modification_time <= checkpoint.modification_time;
}

// A compressor keeps the time of its input, perhaps rounded down, or sets a later one.
bool is_older_log(const FileCheckpoint& checkpoint, const FileInfo& info) {
  return info.modification_time.epoch_seconds + 1 < checkpoint.modification_time.epoch_seconds &&
         info.size > checkpoint.known_size;
}

// Avoids the pass if `checkpoint` already describes this version of the archive.
bool is_known_archive(const FileCheckpoint& checkpoint, const ArchiveFile& archive) {
  const FileInfo info = archive.get_info();
  return checkpoint.compressed_size == archive.get_compressed_size() &&
         checkpoint.inode == info.id.inode &&
         checkpoint.modification_time == info.modification_time;
}

}  // namespace

bool is_prefix_copy(const ByteSource& copy, uint64_t copy_size, const ByteSource& original) {
  const uint64_t sample_size = std::min(copy_size, Fingerprint::sample_size);
  const auto matches_original = [&](uint64_t begin) {
    return RangeChecksum::compute_from_file(copy, begin, begin + sample_size)
        .matches_file(original);
  };
  return matches_original(copy_size - sample_size) && matches_original(0);
}

bool is_named_as_rotation(std::string_view path, const FileCheckpoint& checkpoint) {
  return has_rotated_name(path, checkpoint.path) ||
         (path != checkpoint.path && has_rotated_name(path, checkpoint.get_log_path()));
}

bool is_same_corrupt_archive(const FileCheckpoint& checkpoint, ByteSource& candidate) {
  ArchiveFile* const archive = candidate.get_archive();
  if (archive == nullptr || archive->get_info().modification_time != checkpoint.modification_time)
    return false;
  archive->measure_size();
  return archive->is_corrupt() && archive->get_info().size == checkpoint.known_size;
}

std::optional<FileCheckpoint> match_copy(const FileCheckpoint& checkpoint, std::string_view prefix,
                                         ByteSource& candidate, const std::string& candidate_path) {
  const Fingerprint& fingerprint = checkpoint.fingerprint;
  FileCheckpoint updated = checkpoint;
  updated.set_path(candidate_path);
  if (!fingerprint.head.matches_file(candidate)) {
    // The copy may end inside the head, where a checksum cannot verify it but `prefix` can.
    if (!is_named_as_rotation(candidate_path, checkpoint)) return std::nullopt;
    const std::string bytes = read_prefix(candidate);
    if (bytes.empty() || bytes.size() >= prefix.size() || !prefix.starts_with(bytes))
      return std::nullopt;
    updated.fingerprint.head = RangeChecksum::compute_from_file(candidate, 0, bytes.size());
  }

  ArchiveFile* const archive = candidate.get_archive();
  if (archive != nullptr) {
    if (is_known_archive(checkpoint, *archive)) {
      archive->assume_size(checkpoint.known_size);
      return updated;
    }
    // With nothing read yet, there is nothing more to compare.
    if (fingerprint.tail.size == 0 && candidate.get_info().id.inode == checkpoint.inode)
      return updated;
    archive->measure_size();
  }
  const FileInfo info = candidate.get_info();
  const bool is_short = info.size < fingerprint.get_end();
  if (archive != nullptr && (is_older_log(checkpoint, info) || (info.size < checkpoint.known_size &&
                                                                !archive->get_damage().empty()))) {
    return std::nullopt;
  }
  const bool may_be_copy = is_short ? may_be_short_copy(checkpoint, info, candidate_path) &&
                                          fingerprint.matches_anchors(candidate, info.size)
                                    : fingerprint.tail.matches_file(candidate);
  updated.final_size = is_short ? info.size : 0;
  return may_be_copy ? std::optional(updated) : std::nullopt;
}

}  // namespace runnel::dir_tail
