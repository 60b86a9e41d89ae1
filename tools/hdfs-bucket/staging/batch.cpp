#include "tools/hdfs-bucket/staging/batch.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"

namespace runnel::hdfs_bucket {
namespace {

namespace fs = std::filesystem;

constexpr size_t index_block_entry_count = 4096;

CommitBatch make_cursorless_batch(std::vector<ClosedFile> files, const fs::path& directory,
                                  StreamId writer_id) {
  const uint64_t batch_number = parse_integer<uint64_t>(directory.filename().string()).value_or(0);
  if (batch_number == 0)
    throw FatalError(
        "cannot recover {}: its name is not a batch number; move it out of the scratch directory",
        directory.string());
  if (files.empty()) return {};
  return {std::move(files), {{writer_id, batch_number}}, {{writer_id, batch_number}}};
}

}  // namespace

Batch::Batch(fs::path directory, StreamId writer_id, FileSyncer* syncer,
             const WriteRunner& run_write)
    : directory_(std::move(directory)),
      writer_id_(writer_id),
      run_write_(run_write),
      cursorless_files_(directory_ / "own", syncer),
      replayable_files_(directory_ / "replayed", nullptr, run_write) {}

Batch::StreamRange& Batch::get_stream_range(StreamId stream) {
  if (cached_range_ == nullptr || cached_range_->first != stream)
    cached_range_ = &*ranges_.try_emplace(stream).first;
  return cached_range_->second;
}

void Batch::append_index_entry(const IndexEntry& entry) {
  StreamRange& range = get_stream_range(entry.stream);
  if (range.first_position == 0) range.first_position = entry.position;
  range.last_position = entry.position;
  index_buffer_.push_back(entry);
  if (index_buffer_.size() >= index_block_entry_count) write_index();
}

void Batch::write_index() {
  const std::string_view bytes(reinterpret_cast<const char*>(index_buffer_.data()),
                               index_buffer_.size() * sizeof(IndexEntry));
  run_write_([&] {
    const File index(directory_ / "index", O_WRONLY | O_CREAT);
    index.seek_to_offset(index_size_);
    index.write_bytes(bytes);
  });
  index_size_ += bytes.size();
  index_buffer_.clear();
}

CommitBatch Batch::build_commit_batch(const Positions& published) {
  CommitBatch commit_batch =
      make_cursorless_batch(cursorless_files_.close_files(), directory_, writer_id_);
  if (!commit_batch.is_unpublished(published)) commit_batch = {};
  const std::vector<ClosedFile> files = replayable_files_.close_files();
  bool has_new_records = false;
  bool has_published_records = false;
  for (const auto& [stream, range] : ranges_) {
    const uint64_t position = get_position(published, stream);
    if (range.first_position > 0 && range.first_position <= position) has_published_records = true;
    if (range.last_position <= position) continue;
    has_new_records = true;
    commit_batch.first_positions[stream] = std::max(range.first_position, position + 1);
    commit_batch.last_positions[stream] = range.last_position;
  }
  if (has_new_records && has_published_records) {
    rewrite_without_published(published, commit_batch);
  } else if (has_new_records) {
    commit_batch.files.insert(commit_batch.files.end(), files.begin(), files.end());
  }
  return commit_batch;
}

// This is needed only after a rebalance in which two writers received the same records.
void Batch::rewrite_without_published(const Positions& published, CommitBatch& commit_batch) {
  write_index();
  fs::remove_all(directory_ / "repacked");
  FileSet rewritten_files(directory_ / "repacked", nullptr, run_write_);
  const File index(directory_ / "index", O_RDONLY);
  std::vector<uint64_t> offsets(replayable_files_.get_files().size());
  File source;
  Buffer entries;
  Buffer line;
  for (uint64_t index_offset = 0; index_offset < index_size_; index_offset += sizeof(IndexEntry)) {
    constexpr size_t block_size = index_block_entry_count * sizeof(IndexEntry);
    if (index_offset % block_size == 0) index.read_at_offset(index_offset, block_size, entries);
    IndexEntry entry{};
    std::memcpy(&entry, entries.get_view().data() + index_offset % block_size, sizeof entry);
    const uint64_t offset =
        std::exchange(offsets.at(entry.file_index), offsets.at(entry.file_index) + entry.size);
    if (entry.position <= get_position(published, entry.stream)) continue;
    const FileSet::OpenFile& file = replayable_files_.get_files()[entry.file_index];
    if (source.get_name() != file.metadata.local_path.native())
      source = File(file.metadata.local_path, O_RDONLY);
    rewritten_files.add_record(
        file.stem,
        [&] {
          return FileAttributes{file.suffix, file.metadata.codec, file.metadata.bucket_end_ms,
                                file.metadata.event_time_ms, file.metadata.sender};
        },
        [&](Buffer& output) {
          output.append_bytes(source.read_at_offset(offset, entry.size, line));
        });
  }
  for (ClosedFile& file : rewritten_files.close_files())
    commit_batch.files.push_back(std::move(file));
}

CommitBatch Batch::recover_cursorless_files(const fs::path& directory, StreamId writer_id) {
  return make_cursorless_batch(FileSet::recover_files(directory / "own"), directory, writer_id);
}

}  // namespace runnel::hdfs_bucket
