#include "tools/dir-tail/rotation/file_search.hpp"

#include <algorithm>
#include <tuple>

#include "tools/dir-tail/rotation/closed_files.hpp"
#include "tools/dir-tail/rotation/copy_detection.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// A shorter unchanged part may be a banner that a new log repeats.
constexpr uint64_t min_unchanged_size = 8 * kibibyte;

FileIndex::Result search_both_paths(
    const FileCheckpoint& checkpoint,
    const std::function<FileIndex::Result(const std::string& path)>& search) {
  FileIndex::Result result = search(checkpoint.path);
  if (checkpoint.log_path.empty()) return result;
  for (const FoundFile* found : search(checkpoint.log_path)) {
    if (std::ranges::count(result, found) == 0) result.push_back(found);
  }
  return result;
}

// Returns whether `found` may have been written anew, with the bytes that were read.
bool is_doubtful_copy(const FileCheckpoint& checkpoint, const FoundFile& found, bool is_original) {
  const bool is_rewritten = checkpoint.has_modification_time() &&
                            found.info.modification_time != checkpoint.modification_time;
  if (!is_rewritten || is_named_as_rotation(found.path, checkpoint)) return false;
  // The journal advances the size, but neither the time nor the fingerprint.
  const bool is_time_stale =
      is_original && checkpoint.fingerprint.get_end() < checkpoint.known_size;
  return (found.info.size == checkpoint.known_size && !is_time_stale) ||
         (!is_original && found.path != checkpoint.path);
}

}  // namespace

// Claims `found` for `file` if `try_use_file` returns true.
template <class Function>
bool FileSearch::use_candidate(const TailedFile& file, const FoundFile& found,
                               Function try_use_file) {
  const bool had_error = view_.has_error(found.path);
  if (const std::optional<bool> is_used = view_.use_file(found, try_use_file)) {
    if (*is_used) view_.claim_file(found.info.id);
    return *is_used;
  }
  if (!view_.has_error(found.path)) {
    record_race(file);
  } else if (found.info.modification_time >= file.get_checkpoint().modification_time) {
    incomplete_searches_.insert(&file);
  } else if (!had_error) {
    view_.remove_error(found.path);  // an older file has nothing that is unread
  }
  return false;
}

void FileSearch::record_race(const TailedFile& file) {
  incomplete_searches_.insert(&file);
  raced_searches_.insert(&file);
}

bool FileSearch::try_reopen_by_inode(TailedFile& file) {
  return try_switch_to_any(file, view_.find_matches_by_inode(file.get_checkpoint().inode));
}

bool FileSearch::try_switch_to_copy(TailedFile& file) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const auto try_matches = [&] {
    return options_.expects_copies &&
           try_switch_to_any(file, view_.find_matches_by_head(checkpoint.fingerprint.head));
  };
  if (checkpoint.state == FileState::closed) return try_matches();
  const FileIndex::Result same_inode = search_both_paths(checkpoint, [&](const std::string& path) {
    return view_.find_nearby_inode(path, checkpoint.inode);
  });
  const auto find_rotations = [&](const std::string& path) { return view_.find_rotations(path); };
  return try_switch_to_relocated_copy(file, same_inode) || try_switch_to_any(file, same_inode) ||
         try_switch_to_any(file, search_both_paths(checkpoint, find_rotations)) || try_matches();
}

// If a directory was cloned together with the positions file, the original is still at its path,
// but the globs match the clone.
bool FileSearch::try_switch_to_relocated_copy(TailedFile& file,
                                              const FileIndex::Result& same_inode) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const bool is_at_path = std::ranges::any_of(
      same_inode, [&](const FoundFile* found) { return found->path == checkpoint.path; });
  if (!is_at_path || !options_.expects_copies) return false;
  FileIndex::Result copies = view_.find_matches_by_head(checkpoint.fingerprint.head);
  std::erase_if(copies, [&](const FoundFile* found) {
    return get_file_name(found->path) != get_file_name(checkpoint.path);
  });
  return view_.find_matches_by_inode(checkpoint.inode).empty() &&
         std::ranges::any_of(copies,
                             [&](auto found) { return try_switch_file(file, *found, true); });
}

// Other rotations may begin with the same banner. The real copy is the first that is as recent as
// the checkpoint, or if it is short, the last that is older.
bool FileSearch::try_switch_to_any(TailedFile& file, FileIndex::Result candidates) {
  const auto get_time = [](const FoundFile* found) { return found->info.modification_time; };
  std::ranges::sort(candidates, {}, [](const FoundFile* found) {
    return std::tie(found->info.modification_time, found->path);
  });
  const auto first_recent =
      std::ranges::lower_bound(candidates, file.get_checkpoint().modification_time, {}, get_time);
  std::reverse(candidates.begin(), first_recent);
  std::ranges::rotate(candidates, first_recent);
  return std::ranges::any_of(candidates, [&](const FoundFile* found) {
    return !view_.is_claimed(*found) && try_switch_file(file, *found, may_be_copy(file, *found));
  });
}

// Returns whether `found`, if it has the content of `file`, is a copy and not a new log that
// happens to begin with the same lines.
bool FileSearch::may_be_copy(const TailedFile& file, const FoundFile& found) {
  if (!options_.expects_copies) return false;
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  if (found.info.modification_time == checkpoint.modification_time) return true;
  if (checkpoint.state == FileState::closed) {
    return has_archive_extension(found.path) && is_named_as_rotation(found.path, checkpoint) &&
           !is_present_as_rotation(checkpoint, view_);
  }
  const bool was_truncated = std::ranges::any_of(
      view_.find_matches_by_inode(checkpoint.inode),
      [&](const FoundFile* original) { return original->path == checkpoint.path; });
  return was_truncated || found.path == checkpoint.path ||
         is_named_as_rotation(found.path, checkpoint) || !checkpoint.has_modification_time() ||
         checkpoint.fingerprint.tail.get_end() > Fingerprint::sample_size;
}

// An inode number is reused after a delete.
bool FileSearch::is_same_inode(const FileCheckpoint& checkpoint, const FoundFile& found,
                               const ByteSource& candidate) const {
  if (found.info.id.inode != checkpoint.inode) return false;
  const uint64_t birth_time = candidate.get_birth_time();
  if (birth_time != 0 && checkpoint.birth_time != 0) return birth_time == checkpoint.birth_time;
  return options_.expects_copies || found.path == checkpoint.path ||
         found.info.modification_time == checkpoint.modification_time;
}

// Continues `file` in `found`, if that is unclaimed and has the content.
bool FileSearch::try_switch_file(TailedFile& file, const FoundFile& found, bool accepts_copy) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  if (view_.is_claimed(found)) return false;
  if (!accepts_copy && found.info.id.inode != checkpoint.inode) return false;
  return use_candidate(file, found, [&](std::unique_ptr<ByteSource> candidate) {
    const bool is_original = is_same_inode(checkpoint, found, *candidate);
    if (!is_original && !accepts_copy) return false;
    auto updated = match_copy(checkpoint, file.get_prefix(), *candidate, found.path);
    if (!updated) return false;
    const bool is_repaired =
        file.has_untrusted_events() && !is_same_corrupt_archive(checkpoint, *candidate);
    if (!is_repaired && is_doubtful_copy(checkpoint, found, is_original)) {
      result_.doubtful_copies.push_back({found.path, checkpoint.path});
    }
    if (found.path != checkpoint.path) missed_rotations_.add_rotated_file(file);
    if (is_repaired) {
      file.switch_to_repaired_file(std::move(*updated), std::move(candidate),
                                   options_.generate_stream_id(), scan_.time);
    } else {
      file.switch_file(std::move(*updated), std::move(candidate), scan_.time);
    }
    handle_switch_(file, found);
    return true;
  });
}

// A log loses its last bytes in a power failure, or is restored from a backup in place.
bool FileSearch::try_resume_truncated_file(TailedFile& file) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  if (checkpoint.state == FileState::closed || incomplete_searches_.contains(&file)) return false;
  if (checkpoint.fingerprint.tail.get_end() < min_unchanged_size) return false;
  return std::ranges::any_of(view_.find_matches_by_inode(checkpoint.inode), [&](auto found) {
    return !view_.is_claimed(*found) && try_resume_in_file(file, *found);
  });
}

bool FileSearch::try_resume_in_file(TailedFile& file, const FoundFile& found) {
  return use_candidate(file, found, [&](std::unique_ptr<ByteSource> candidate) {
    if (candidate->get_archive() != nullptr) return false;
    const Fingerprint& fingerprint = file.get_checkpoint().fingerprint;
    const uint64_t end = fingerprint.find_matching_end(*candidate);
    const uint64_t start = fingerprint.head.offset;
    if (end < start + std::max(min_unchanged_size, (fingerprint.tail.get_end() - start) / 2) ||
        !is_same_inode(file.get_checkpoint(), found, *candidate)) {
      return false;
    }
    file.switch_to_truncated_file(found.path, std::move(candidate), end, options_.line_format,
                                  options_.generate_stream_id(), scan_.time);
    result_.truncated_files.push_back(&file);
    return true;
  });
}

}  // namespace runnel::dir_tail
