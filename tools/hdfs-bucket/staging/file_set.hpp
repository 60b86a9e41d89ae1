// The open files of a batch, one for each path stem, in a local directory:
//
//   manifest   the line "runnel-batch 2", then "CODEC BUCKET_END_MS PATH" and a NUL for each file.
//              Version 1 has only the path
//   0, 1, ...  the files, in manifest order
//
// A file is listed in the manifest before its first byte is written, so the next start can publish
// the files of a crashed writer. Records are buffered within one memory budget for all files, and
// no descriptor of a data file stays open.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "tools/hdfs-bucket/staging/commit_batch.hpp"
#include "tools/hdfs-bucket/staging/file_syncer.hpp"

namespace runnel::hdfs_bucket {

struct FileAttributes {
  std::string suffix;
  Codec codec = Codec::none;
  int64_t bucket_end_ms = 0;
  int64_t event_time_ms = 0;
  std::string sender;
};

// Calls a write that is safe to repeat, and may retry it.
using WriteRunner = std::function<void(const std::function<void()>& write)>;

inline void run_write_once(const std::function<void()>& write) { write(); }

class FileSet {
 public:
  struct OpenFile {
    ClosedFile metadata;
    uint32_t index;
    std::string suffix;
    std::string_view stem;
    Buffer buffer;
    uint64_t written_size = 0;

    uint64_t size() const { return written_size + buffer.size(); }
  };

  // `directory` is created with the first file. All that is written is passed to `syncer`, if any.
  explicit FileSet(std::filesystem::path directory, FileSyncer* syncer = nullptr,
                   WriteRunner run_write = run_write_once);

  const std::deque<OpenFile>& get_files() const { return files_; }

  // Calls `write_record(Buffer&)` to append one record to the file for `stem`. If that file is new,
  // `get_attributes()` supplies its FileAttributes.
  template <class GetAttributes, class WriteRecord>
  const OpenFile& add_record(std::string_view stem, GetAttributes get_attributes,
                             WriteRecord write_record) {
    if (cached_file_ == nullptr || cached_file_->stem != stem) {
      const auto entry = files_by_stem_.find(stem);
      cached_file_ =
          entry != files_by_stem_.end() ? entry->second : &open_file(stem, get_attributes());
    }
    OpenFile& file = *cached_file_;
    const size_t initial_capacity = file.buffer.get_capacity();
    if (initial_capacity == 0) buffered_files_.push_back(&file);
    write_record(file.buffer);
    ++file.metadata.record_count;
    buffered_bytes_ += file.buffer.get_capacity() - initial_capacity;
    enforce_memory_budget(file);
    return file;
  }

  // Writes all buffers: they then survive a crash of this process. It may be
  // repeated after a failure.
  void flush_files();

  // Flushes and frees the buffers.
  std::vector<ClosedFile> close_files();

  // Returns the files that a crashed writer has left in `directory`, each truncated to its last
  // complete line.
  static std::vector<ClosedFile> recover_files(const std::filesystem::path& directory);

 private:
  OpenFile& open_file(std::string_view stem, const FileAttributes& attributes);
  void enforce_memory_budget(OpenFile& file);
  void free_buffers();
  void flush_file(OpenFile& file);
  void schedule_sync(const OpenFile& file);

  std::filesystem::path directory_;
  FileSyncer* syncer_;
  WriteRunner run_write_;
  std::string unique_id_;  // part of each file's name
  File manifest_;
  uint64_t manifest_size_ = 0;
  std::deque<OpenFile> files_;
  StringMap<OpenFile*> files_by_stem_;
  OpenFile* cached_file_ = nullptr;
  std::vector<OpenFile*> buffered_files_;
  size_t buffered_bytes_ = 0;
  size_t budget_ = 3 * mebibyte;
};

}  // namespace runnel::hdfs_bucket
