#include "tools/dir-tail/bytes/archive_file.hpp"

#include <algorithm>

#include "common/base/units.hpp"

namespace runnel::dir_tail {
namespace {

constexpr size_t archive_block_size = 128 * kibibyte;
constexpr size_t archive_sample_size = 4 * kibibyte;  // as much as a fingerprint compares
// A replay reads a range of over 4M to verify it, and then again from its start.
constexpr size_t retained_window_size = 5 * mebibyte;
constexpr size_t max_summary_count = 256;

bool is_same_version(const FileInfo& first, const FileInfo& second) {
  return first.size == second.size && first.modification_time == second.modification_time;
}

}  // namespace

void ArchiveReader::Pass::decompress_block(const ByteSource& compressed_file, size_t max_size) {
  char* const begin = window.reserve_bytes(max_size);
  const size_t size = decompressor->decompress_bytes(input, {begin, max_size});
  window.set_end(begin + size);
  output_size += size;
  if (size > 0) return;
  if (!decompressor->is_corrupt()) {
    const uint64_t remaining_size = summary->compressed_info.size - input_offset;
    input = compressed_file.read_range(input_offset, std::min<uint64_t>(remaining_size, max_size),
                                       input_buffer);
    input_offset += input.size();
    if (!input.empty()) return;
  }
  is_at_end = true;
  summary->size = output_size;
  summary->tail =
      window.get_view().substr(window.size() - std::min(window.size(), archive_sample_size));
  if (decompressor->is_corrupt()) summary->trusted_size = decompressor->get_verified_size();
  summary->damage = decompressor->describe_damage();
}

std::shared_ptr<ArchiveSummary> ArchiveReader::load_summary(const ByteSource& compressed_file,
                                                            const CompressionFormat& format) {
  const FileInfo info = compressed_file.get_info();
  if (const auto found = summaries_.find(info.id);
      found != summaries_.end() && is_same_version(found->second->compressed_info, info)) {
    return found->second;
  }
  auto summary = std::make_shared<ArchiveSummary>(ArchiveSummary{info, &format});
  if (format.create_decompressor == nullptr) {
    summary->size = 0;
  } else {
    // A pass of its own, which does not disturb the archive that is being read.
    Pass pass{summary, format.create_decompressor()};
    while (!pass.is_at_end && pass.output_size < archive_sample_size)
      pass.decompress_block(compressed_file, archive_sample_size);
    summary->head = pass.window.get_view().substr(0, archive_sample_size);
  }
  if (summaries_.size() >= max_summary_count) summaries_.clear();
  return summaries_[info.id] = summary;
}

std::string_view ArchiveReader::read_range(const ByteSource& compressed_file,
                                           const std::shared_ptr<ArchiveSummary>& summary,
                                           uint64_t offset, size_t max_size) {
  if (!pass_ || pass_->summary != summary || offset < pass_->get_window_offset())
    pass_.emplace(Pass{summary, summary->format->create_decompressor()});
  Pass& pass = *pass_;
  while (!pass.is_at_end && pass.output_size < offset + max_size) {
    // The caller may next read the sample that precedes `offset`.
    const uint64_t needed_size =
        pass.output_size + 2 * archive_sample_size - std::min(offset, pass.output_size);
    const size_t retained_size = std::max<uint64_t>(needed_size, retained_window_size);
    if (pass.window.size() > 3 * retained_size) pass.window.keep_suffix(retained_size);
    pass.decompress_block(compressed_file, archive_block_size);
  }
  return pass.window.get_view().substr(
      std::min(offset, pass.output_size) - pass.get_window_offset(), max_size);
}

ArchiveFile::ArchiveFile(std::unique_ptr<ByteSource> compressed_file,
                         const CompressionFormat& format, ArchiveReader& reader)
    : compressed_file_(std::move(compressed_file)),
      reader_(reader),
      summary_(reader.load_summary(*compressed_file_, format)) {}

FileInfo ArchiveFile::get_info() const {
  FileInfo info = compressed_file_->get_info();
  info.size = assumed_size_.value_or(summary_->size.value_or(0));
  return info;
}

bool ArchiveFile::has_changed() const {
  return !is_same_version(compressed_file_->get_info(), summary_->compressed_info);
}

std::string_view ArchiveFile::read_range(uint64_t offset, size_t max_size, Buffer& buffer) const {
  const ArchiveSummary& summary = *summary_;
  buffer.clear();
  if (summary.size && offset >= *summary.size - summary.tail.size()) {
    const uint64_t tail_offset =
        std::min(offset, *summary.size) - (*summary.size - summary.tail.size());
    buffer.append_bytes(std::string_view(summary.tail).substr(tail_offset, max_size));
  } else if (offset + max_size <= summary.head.size()) {
    buffer.append_bytes(std::string_view(summary.head).substr(offset, max_size));
  } else {
    buffer.append_bytes(reader_.read_range(*compressed_file_, summary_, offset, max_size));
  }
  return buffer.get_view();
}

void ArchiveFile::run_measure_step() {
  measured_size_ += mebibyte;
  reader_.read_range(*compressed_file_, summary_, measured_size_, 1);
}

}  // namespace runnel::dir_tail
