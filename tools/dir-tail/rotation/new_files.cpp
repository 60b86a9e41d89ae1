#include "tools/dir-tail/rotation/new_files.hpp"

#include <algorithm>

#include "tools/dir-tail/rotation/copy_detection.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// A file that was modified this recently may be a copy in progress, whatever its name.
constexpr int64_t copy_window_seconds = 3;

std::optional<uint64_t> find_flume_offset(const FoundFile& found,
                                          const std::vector<FileCheckpoint>& flume_checkpoints) {
  for (const FileCheckpoint& checkpoint : flume_checkpoints) {
    // An inode is reused after a delete, so the name must match too.
    const bool is_same_file = checkpoint.inode == found.info.id.inode &&
                              (get_file_name(checkpoint.path) == get_file_name(found.path) ||
                               has_rotated_name(found.path, checkpoint.path));
    if (!is_same_file) continue;
    return checkpoint.acked_position <= found.info.size ? checkpoint.acked_position : 0;
  }
  return std::nullopt;
}

// Returns nullopt if `file`, which has at least `size` bytes, has no content in them.
std::optional<FileCheckpoint> create_checkpoint(const ByteSource& file, uint64_t size,
                                                LineFormat format,
                                                std::optional<uint64_t> start_offset) {
  uint64_t content_start = find_content_start(file, size);
  content_start -= content_start % format.get_unit_size();
  FileCheckpoint checkpoint{.acked_position = std::max(content_start, start_offset.value_or(0))};
  checkpoint.fingerprint.head = compute_head(file, content_start, size);
  if (checkpoint.fingerprint.head.size == 0) return std::nullopt;
  if (checkpoint.acked_position > content_start) {
    checkpoint.cuts.insert(checkpoint.acked_position);
    const bool is_complete = checkpoint.fingerprint.advance_tail(file, checkpoint.acked_position,
                                                                 Fingerprint::AnchorUpdate::always);
    if (!is_complete) return std::nullopt;  // truncated since the scan
  }
  return checkpoint;
}

// A file that is already rotated is only compressed, under its own name. The archive may be renamed
// once the file is deleted.
bool is_named_as_copy(const std::string& path, const TailedFile& original) {
  const FileCheckpoint& checkpoint = original.get_checkpoint();
  if (!has_rotated_name(checkpoint.path, checkpoint.get_log_path()))
    return is_named_as_rotation(path, checkpoint);
  if (!has_rotated_name(path, checkpoint.path)) return false;
  try {
    return get_file_name(path).starts_with(get_file_name(checkpoint.path)) ||
           original.get_file().get_info().is_unlinked;
  } catch (const SystemError& error) {
    return is_moved_file_error(error);
  }
}

// Returns whether `copy`, which had `size` bytes on disk, may have been copied from `original`.
bool may_be_copied_from(const TailedFile& copy, uint64_t size, const TailedFile& original) {
  const uint64_t birth_time = copy.get_checkpoint().birth_time;
  if (birth_time != 0 && birth_time < original.get_checkpoint().birth_time) return false;
  try {
    if (ArchiveFile* archive = copy.get_archive()) {
      archive->measure_size();
      size = archive->get_info().size;
    }
    return size > 0 && (is_prefix_copy(copy.get_file(), size, original.get_file()) ||
                        !original.is_intact());  // truncated during this scan
  } catch (const SystemError& error) {
    return is_moved_file_error(error);  // the next read of the file reports any other error
  }
}

}  // namespace

void NewFileAdder::add_file(const FoundFile& found, const std::string& log_path,
                            const StartPolicy& start_policy) {
  // A log that was empty at the scan may have been written and copied since.
  if ((found.info.size == 0 && !added_logs_.contains(log_path)) || view_.is_claimed(found)) return;
  added_logs_.insert(log_path);
  view_.use_file(found, [&](std::unique_ptr<ByteSource> file) {
    view_.claim_file(found.info.id);
    FoundFile current = found;
    if (file->get_archive() == nullptr) current.info = file->get_info();
    return add_open_file(current, std::move(file), log_path, start_policy);
  });
}

bool NewFileAdder::is_recent(const FileInfo& info) const {
  const int64_t age_seconds = scan_.wall_time.epoch_seconds - info.modification_time.epoch_seconds;
  return !options_.is_once && std::abs(age_seconds) < copy_window_seconds;
}

// Returns whether `file` can be read now.
bool NewFileAdder::check_format(const FoundFile& found, ByteSource& file, std::string_view prefix) {
  const auto describe_error = [&](std::string_view cause) {
    return fmt::format("cannot read {}: {}", found.path, cause);
  };
  if (const ArchiveFile* archive = file.get_archive()) {
    if (archive->get_format().create_decompressor == nullptr) {
      result_.notices[found.path] = describe_unsupported_format(found.path, archive->get_format());
      return false;
    }
    if (is_recent(found.info)) return false;  // the compressor may still be writing it
    if (detect_compression(prefix) != nullptr) {
      result_.notices[found.path] = describe_error(nested_compression_reason);
      return false;
    }
    if (prefix.empty() && !archive->get_damage().empty())
      view_.add_error(found.path, describe_error(archive->get_damage()));
  } else if (has_archive_extension(found.path) && prefix.find('\0') != std::string_view::npos) {
    if (!is_recent(found.info))
      view_.add_error(
          found.path,
          describe_error("it is named like a compressed file, but its start is corrupt"));
    return false;
  } else if (is_recent(found.info) && may_start_signature(prefix)) {
    return false;
  }
  if (const auto error = options_.line_format.find_encoding_error(prefix)) {
    view_.add_error(found.path, describe_error(*error));
    return false;
  }
  return true;
}

bool NewFileAdder::add_open_file(const FoundFile& found, std::unique_ptr<ByteSource> file,
                                 const std::string& log_path, const StartPolicy& start_policy) {
  const std::string prefix = read_prefix(*file);
  if (!check_format(found, *file, prefix)) return false;
  const LineFormat format = options_.line_format.adapt_to_input(prefix);
  ArchiveFile* const archive = file->get_archive();
  std::optional<uint64_t> start_offset;
  bool starts_at_end = start_policy.is_at_end;
  if (archive == nullptr) {
    start_offset = find_flume_offset(found, start_policy.flume_checkpoints);
    starts_at_end &= !start_offset;
    if (starts_at_end) start_offset = find_last_delimiter_end(*file, found.info.size, format);
  }
  // An archive is measured only when it is read, unless its content starts after a hole.
  if (archive != nullptr && prefix.find_first_not_of('\0') == std::string::npos)
    archive->measure_size();
  const uint64_t size = archive == nullptr
                            ? found.info.size
                            : std::max<uint64_t>(prefix.size(), archive->get_info().size);
  auto checkpoint = create_checkpoint(*file, size, format, start_offset);
  if (!checkpoint) return false;
  checkpoint->path = found.path;
  checkpoint->set_log_path(log_path);
  if (archive == nullptr) {
    starts_at_end &= checkpoint->acked_position > checkpoint->fingerprint.head.offset;
  } else if (starts_at_end || start_policy.skips_archives) {
    archive->assume_size(0);
    if (!starts_at_end) ++result_.skipped_archive_count;
  } else {
    checkpoint->known_size = size;
    checkpoint->modification_time = found.info.modification_time;
  }
  TailedFile added(*checkpoint, 0, scan_.time);
  added.switch_file(*checkpoint, std::move(file), scan_.time);
  added.record_match(view_.find_match(found.info.id) != nullptr, scan_.time);
  undecided_files_[&added_files_.emplace_back(std::move(added))] = {
      found.info, found.get_real_path(), starts_at_end};
  return true;
}

void NewFileAdder::finish_scan() {
  if (options_.expects_copies && !added_files_.empty()) {
    for (const auto* list : {&files_, &added_files_}) {
      for (const TailedFile& file : *list) originals_.emplace(file.get_prefix(), &file);
    }
  }
  for (auto next = added_files_.begin(); next != added_files_.end();) {
    const auto file = next++;
    const NewFile new_file = undecided_files_.at(&*file);
    if (is_pending_copy(*file, new_file.info)) continue;
    undecided_files_.erase(&*file);
    file->set_stream(options_.generate_stream_id());
    files_.splice(files_.end(), added_files_, file);
    result_.new_files.push_back(&*file);
    if (new_file.is_skipped) result_.skipped_files.push_back(&*file);
    result_.needs_checkpoint = true;
  }
}

// Returns whether `file` may be the copy of a copytruncate whose truncation is yet to be seen, or
// the archive of a file that is yet to be deleted.
bool NewFileAdder::is_pending_copy(const TailedFile& file, const FileInfo& info) const {
  const std::string_view prefix =
      file.get_prefix().substr(0, file.get_archive() != nullptr ? SIZE_MAX : info.size);
  for (auto entry = originals_.lower_bound(prefix);
       entry != originals_.end() && entry->first.starts_with(prefix); ++entry) {
    const TailedFile& original = *entry->second;
    // Two new files must not defer each other, so between them only a longer name counts.
    const bool is_candidate =
        undecided_files_.contains(&original)
            ? has_rotated_name(undecided_files_.at(&file).real_path,
                               undecided_files_.at(&original).real_path)
            : is_recent(info) || is_named_as_copy(file.get_checkpoint().path, original);
    if (is_candidate && may_be_copied_from(file, info.size, original)) return true;
  }
  return false;
}

}  // namespace runnel::dir_tail
