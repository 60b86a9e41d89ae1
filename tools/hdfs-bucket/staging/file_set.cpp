#include "tools/hdfs-bucket/staging/file_set.hpp"

#include <fcntl.h>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/units.hpp"

namespace runnel::hdfs_bucket {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view manifest_version_2_line = "runnel-batch 2\n";
constexpr std::string_view manifest_version_1_line = "runnel-batch 1\n";
constexpr size_t flush_threshold = 60 * kibibyte;
// One write costs as much CPU as ten records. So with many files, the budget grows to keep the
// writes large.
constexpr size_t min_budget_per_file = 8 * kibibyte;
constexpr size_t max_budget = 24 * mebibyte;
constexpr size_t typical_record_size = kibibyte;

// Returns the remaining size.
uint64_t truncate_partial_line(const fs::path& path) {
  const File file(path, O_RDONLY);
  const uint64_t size = find_last_line_end(file, file.get_status().st_size);
  fs::resize_file(path, size);
  return size;
}

uint64_t count_file_lines(const fs::path& path) {
  const File file(path, O_RDONLY);
  Buffer block;
  uint64_t line_count = 0;
  for (uint64_t offset = 0; !file.read_at_offset(offset, mebibyte, block).empty();
       offset += mebibyte)
    line_count += std::ranges::count(block.get_view(), '\n');
  return line_count;
}

// After a power failure, the end of a manifest that was not synced may read as NUL bytes.
std::string_view strip_zero_fill(std::string_view manifest) {
  const size_t fill_offset = manifest.find(std::string_view("\0\0", 2));
  if (fill_offset == std::string_view::npos) return manifest;
  // The first NUL ends an entry, unless none has been written.
  return manifest.substr(0, fill_offset + (fill_offset > manifest_version_2_line.size() ? 1 : 0));
}

// Moves the "CODEC BUCKET_END_MS " prefix of `file.path` into the fields of `file`. Returns false
// if the prefix is malformed.
bool extract_attributes(ClosedFile& file) {
  const auto fields = split_text(file.path, ' ');
  const auto* const codec = std::ranges::find(codec_names, fields.front());
  const auto end = fields.size() > 2 ? parse_integer<int64_t>(fields[1]) : std::nullopt;
  if (codec == codec_names.end() || !end) return false;
  file.codec = static_cast<Codec>(codec - codec_names.begin());
  file.bucket_end_ms = *end;
  file.path.erase(0, fields[0].size() + fields[1].size() + 2);
  return true;
}

}  // namespace

FileSet::FileSet(fs::path directory, FileSyncer* syncer, WriteRunner run_write)
    : directory_(std::move(directory)),
      syncer_(syncer),
      run_write_(std::move(run_write)),
      unique_id_(fmt::format("{}-{}", get_epoch_millis(), generate_random_id())) {}

FileSet::OpenFile& FileSet::open_file(std::string_view stem, const FileAttributes& attributes) {
  const std::string path = fmt::format("{}{}{}", stem, unique_id_, attributes.suffix);
  const std::string entry = fmt::format(
      "{}{} {} {}{}", manifest_size_ == 0 ? manifest_version_2_line : "",
      codec_names[static_cast<size_t>(attributes.codec)], attributes.bucket_end_ms, path, '\0');
  run_write_([&] {
    if (!manifest_) {
      fs::create_directories(directory_);
      manifest_ = File(directory_ / "manifest", O_WRONLY | O_CREAT | O_EXCL);
    }
    manifest_.seek_to_offset(manifest_size_);
    manifest_.write_bytes(entry);
  });
  manifest_size_ += entry.size();
  const auto index = static_cast<uint32_t>(files_.size());
  OpenFile& file = files_.emplace_back(
      OpenFile{{directory_ / std::to_string(index), path, attributes.codec,
                attributes.bucket_end_ms, 0, attributes.event_time_ms, attributes.sender},
               index,
               attributes.suffix});
  file.stem = files_by_stem_.emplace(stem, &file).first->first;
  return file;
}

void FileSet::enforce_memory_budget(OpenFile& file) {
  // A buffer that cannot double within its share of the budget is written before it has to grow.
  const size_t capacity = file.buffer.get_capacity();
  if (file.buffer.size() >= flush_threshold ||
      (2 * capacity * buffered_files_.size() > max_budget &&
       file.buffer.size() + typical_record_size > capacity)) {
    flush_file(file);
  }
  if (buffered_bytes_ <= budget_) return;
  if (budget_ < std::min(buffered_files_.size() * min_budget_per_file, max_budget)) {
    budget_ *= 2;
  } else {
    free_buffers();
  }
}

void FileSet::free_buffers() {
  flush_files();
  for (OpenFile* file : buffered_files_) file->buffer = Buffer();
  buffered_files_.clear();
  buffered_bytes_ = 0;
}

void FileSet::flush_file(OpenFile& file) {
  if (file.buffer.empty()) return;
  run_write_([&] {
    const File local_file(file.metadata.local_path, O_WRONLY | O_CREAT);
    local_file.seek_to_offset(file.written_size);
    local_file.write_bytes(file.buffer.get_view());
  });
  if (syncer_ != nullptr) schedule_sync(file);
  file.written_size += file.buffer.size();
  file.buffer.clear();
}

void FileSet::schedule_sync(const OpenFile& file) {
  syncer_->schedule_sync(file.metadata.local_path);
  if (file.written_size > 0) return;
  // A new file also needs its manifest entry, and the directory entries that lead to it.
  const fs::path batch_directory = directory_.parent_path();
  for (const fs::path& path :
       {directory_ / "manifest", directory_, batch_directory, batch_directory.parent_path()}) {
    syncer_->schedule_sync(path);
  }
}

void FileSet::flush_files() {
  for (OpenFile* file : buffered_files_) flush_file(*file);
}

std::vector<ClosedFile> FileSet::close_files() {
  free_buffers();
  std::vector<ClosedFile> closed_files;
  closed_files.reserve(files_.size());
  for (const OpenFile& file : files_) closed_files.push_back(file.metadata);
  return closed_files;
}

std::vector<ClosedFile> FileSet::recover_files(const fs::path& directory) {
  const fs::path manifest_path = directory / "manifest";
  const std::string manifest = fs::exists(manifest_path) ? read_file(manifest_path, SIZE_MAX) : "";
  std::string_view entries = strip_zero_fill(manifest);
  const auto throw_parse_error = [&] {
    throw FatalError(
        "cannot parse the manifest {}: it is corrupt, or from a newer Runnel; upgrade, or move its "
        "directory out of the scratch directory",
        manifest_path.string());
  };
  const bool is_version_1 = manifest_version_1_line.starts_with(entries) ||
                            consume_prefix(entries, manifest_version_1_line);
  if (!is_version_1 && !manifest_version_2_line.starts_with(entries) &&
      !consume_prefix(entries, manifest_version_2_line))
    throw_parse_error();
  std::vector<ClosedFile> files;
  const auto entry_texts = split_text(entries, '\0');
  for (size_t i = 0; i + 1 < entry_texts.size(); ++i) {
    ClosedFile file{directory / std::to_string(i), std::string(entry_texts[i])};
    if (!is_version_1 && !extract_attributes(file)) throw_parse_error();
    if (!fs::exists(file.local_path) || truncate_partial_line(file.local_path) == 0) continue;
    file.record_count = count_file_lines(file.local_path);
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace runnel::hdfs_bucket
