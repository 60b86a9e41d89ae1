#include "tools/dir-tail/reading/tailed_file.hpp"

#include <algorithm>
#include <utility>

#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

constexpr Duration nul_timeout = std::chrono::seconds(2);

}  // namespace

TailedFile::TailedFile(FileCheckpoint checkpoint, StreamId stream, Clock::time_point now)
    : checkpoint_(std::move(checkpoint)),
      stream_(stream),
      offset_(checkpoint_.acked_position),
      changed_at_(now),
      named_at_(now) {
  // The records that awaited their acks must be emitted again, so the file is searched for.
  if (checkpoint_.state != FileState::followed && get_unread_size() > 0) {
    checkpoint_.state = FileState::missing;
  }
}

// Each reader is `file_`, or a cached view of it.
bool TailedFile::is_intact(const ByteReader& tail_reader, const ByteReader& head_reader) const {
  if (const ArchiveFile* archive = get_archive()) return !archive->has_changed();
  const Fingerprint& fingerprint = checkpoint_.fingerprint;
  const bool has_same_end = checkpoint_.final_size == 0
                                ? fingerprint.tail.matches_file(tail_reader)
                                : file_->get_info().size == checkpoint_.final_size;
  return has_same_end && fingerprint.head.matches_file(head_reader);
}

bool TailedFile::verify_file(const FileInfo& info) {
  if (!is_intact()) return false;
  if (get_archive() != nullptr && !get_archive()->is_measured()) return true;
  record_truncation(info.size);
  record_size(info.size, info.modification_time);
  extend_head(*file_, info.size);
  return true;
}

void TailedFile::record_size(uint64_t size, ModificationTime modification_time) {
  if (size < checkpoint_.known_size) return;
  checkpoint_.known_size = size;
  checkpoint_.modification_time = modification_time;
  const ArchiveFile* archive = get_archive();
  if (archive != nullptr && archive->get_damage().empty())
    checkpoint_.compressed_size = archive->get_compressed_size();
}

void TailedFile::record_truncation(uint64_t size) {
  if (size >= checkpoint_.known_size) return;
  const uint64_t lost_size = std::min(get_unread_size(), checkpoint_.known_size - size);
  lost_size_ += lost_size;
  has_counted_loss_ |= lost_size > 0;
  // The bytes that await their acks still count, because a restart loses them too.
  checkpoint_.known_size -= lost_size;
  has_unsaved_change_ |= lost_size > 0;
}

void TailedFile::switch_file(FileCheckpoint checkpoint, std::unique_ptr<ByteSource> file,
                             Clock::time_point now) {
  const FileInfo info = file->get_info();
  checkpoint.resolve_unknown_end(*file);
  // The end of a corrupt archive may be inside a line of `file`.
  if (get_archive() != nullptr && get_archive()->is_corrupt()) checkpoint.cuts.erase(size_);
  prefix_ = read_prefix(*file);
  checkpoint.state = FileState::followed;
  checkpoint.closed_epoch_seconds = 0;
  checkpoint.compressed_size = 0;
  checkpoint.device = info.id.device;
  checkpoint.inode = info.id.inode;
  checkpoint.birth_time = file->get_birth_time();
  record_rename(checkpoint.path, now);
  checkpoint_ = std::move(checkpoint);
  file_ = std::move(file);
  verified_range_ = {};
  settled_info_.reset();
  lines_end_ = 0;
  modification_time_ = {};  // so that prepare_read() detects a change
  size_ = 0;
  verify_file(info);
}

void TailedFile::switch_to_truncated_file(const std::string& path, std::unique_ptr<ByteSource> file,
                                          uint64_t matching_end, LineFormat format, StreamId stream,
                                          Clock::time_point now) {
  const uint64_t line_start = std::max(
      checkpoint_.fingerprint.head.offset,
      find_last_delimiter_end(*file, matching_end, format.adapt_to_input(read_prefix(*file))));
  record_truncation(matching_end);
  if (offset_ > matching_end) rewind_to_offset(line_start, stream);
  checkpoint_.known_size = matching_end;
  checkpoint_.final_size = 0;
  checkpoint_.fingerprint.truncate_to_anchor(matching_end);
  record_rename(path, now);
  switch_file(checkpoint_, std::move(file), now);
}

void TailedFile::switch_to_repaired_file(FileCheckpoint checkpoint,
                                         std::unique_ptr<ByteSource> file, StreamId stream,
                                         Clock::time_point now) {
  const uint64_t trusted_end = checkpoint.get_trusted_end();
  checkpoint.known_size = trusted_end;  // corruption may have made the old size too large
  switch_file(std::move(checkpoint), std::move(file), now);
  rewind_to_offset(trusted_end, stream);
}

void TailedFile::rewind_to_offset(uint64_t offset, StreamId stream) {
  stream_ = stream;
  offset_ = offset;
  lines_end_ = 0;
  checkpoint_.acked_position = std::min(checkpoint_.acked_position, offset);
  continued_mark_ = {};
  checkpoint_.discard_ranges_after(offset);
  acks_.limit_offsets(offset);
  settled_info_.reset();
  has_work_ = is_open();
}

void TailedFile::close_file(FileState state, int64_t epoch_seconds) {
  if (checkpoint_.state == FileState::followed) checkpoint_.closed_epoch_seconds = epoch_seconds;
  checkpoint_.state = state;
  file_.reset();
  lines_end_ = 0;
  has_work_ = false;
}

void TailedFile::record_rename(const std::string& path, Clock::time_point now) {
  if (path == checkpoint_.path) return;
  checkpoint_.set_path(path);
  was_renamed_ = true;
  changed_at_ = named_at_ = now;
}

void TailedFile::record_match(bool is_matched, Clock::time_point now) {
  if (std::exchange(is_matched_, is_matched) && !is_matched) {
    was_renamed_ = true;
    changed_at_ = named_at_ = now;
  }
}

bool TailedFile::is_current() const {
  return is_matched_ && remove_rotation_suffix(checkpoint_.path) == checkpoint_.path;
}

void TailedFile::add_cut(uint64_t offset) {
  has_work_ |= offset > offset_ && checkpoint_.cuts.insert(offset).second;
}

// The head of a small file's fingerprint grows with the file.
void TailedFile::extend_head(const ByteReader& reader, uint64_t size) {
  RangeChecksum& head = checkpoint_.fingerprint.head;
  if (head.size >= Fingerprint::sample_size || size <= head.get_end()) return;
  const RangeChecksum extended_head = compute_head(reader, head.offset, size);
  if (extended_head.size <= head.size) return;
  std::string prefix = read_prefix(reader, size);
  if (!is_intact(reader, reader)) return;  // the new head must continue the content that was read
  head = extended_head;
  prefix_ = std::move(prefix);
  has_unsaved_change_ = true;
}

Clock::time_point TailedFile::get_cut_deadline() const {
  if (has_work_ || lines_end_ <= offset_) return never;
  return changed_at_ + (has_partial_line_ ? partial_line_timeout : multiline_timeout);
}

void TailedFile::prepare_read(Duration idle_timeout, Clock::time_point now) {
  if (!file_) return;
  if (ArchiveFile* archive = get_archive()) return prepare_archive(*archive);
  const FileInfo info = file_->get_info();
  if (info.size != size_ || info.modification_time != modification_time_) {
    size_ = info.size;
    modification_time_ = info.modification_time;
    changed_at_ = now;
    has_work_ = true;
  }
  if (nul_deadline_ != never) {
    // The first call after the read that found the NULs starts the timeout.
    if (nul_deadline_ == Clock::time_point()) nul_deadline_ = now + nul_timeout;
    if (now >= nul_deadline_) accepted_nul_end_ = size_;
    has_work_ = true;
  } else if (get_idle_time(now) >= idle_timeout) {
    add_cut(size_);
  } else if (now >= get_cut_deadline()) {
    add_cut(lines_end_);
  }
}

// Only a truncated archive can grow, so the last line of any other needs no terminator.
void TailedFile::prepare_archive(ArchiveFile& archive) {
  if (!archive.is_measured()) {
    has_work_ = true;
    return;
  }
  const FileInfo info = archive.get_info();
  if (info.size == size_ && info.modification_time == modification_time_) return;
  size_ = info.size;
  modification_time_ = info.modification_time;
  has_work_ = true;
  if (archive.get_damage().empty() || archive.is_corrupt()) add_cut(size_);
}

std::optional<std::string_view> TailedFile::take_delimiter_error(LineFormat format) {
  if (has_reported_delimiter_) return std::nullopt;
  const auto error = format.find_delimiter_error(prefix_);
  has_reported_delimiter_ = error.has_value();
  return error;
}

void TailedFile::apply_acks(const Positions& acks) {
  checkpoint_.advance_acked_position(acks_.apply_acks(acks));
}

}  // namespace runnel::dir_tail
