// The records that will be published together, staged in a local directory. After a crash, records
// with cursors are replayed and the others are not, so the two kinds are stored separately:
//
//   own/       a FileSet of the records without cursors. In the commit log, the batch number is
//              their position in a stream that has the writer's id
//   replayed/  a FileSet of the records with cursors
//   index      an IndexEntry for each record with a cursor, to remove those that another writer
//              has published
#pragma once

#include <map>
#include <set>

#include "common/delivery/ack_sender.hpp"
#include "tools/hdfs-bucket/staging/file_set.hpp"
#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

namespace runnel::hdfs_bucket {

// What the commit log stores about the sources of a batch.
struct BatchOrigins {
  std::set<uint64_t> source_ids;
  BatchEventTimes event_times;  // with --complete-after
};

class Batch {
 public:
  // The name of `directory` is the batch number. `syncer` syncs the records without cursors.
  // `run_write` performs the writes for records with cursors, whose source can wait.
  Batch(std::filesystem::path directory, StreamId writer_id, FileSyncer* syncer = nullptr,
        const WriteRunner& run_write = run_write_once);

  const std::filesystem::path& get_directory() const { return directory_; }
  size_t get_file_count() const {
    return cursorless_files_.get_files().size() + replayable_files_.get_files().size();
  }
  bool has_cursorless_records() const { return !cursorless_files_.get_files().empty(); }

  // True if a restarted source replays a record that is in this batch. `origin` has a stream.
  bool contains_position(StreamPosition origin) {
    return origin.position <= get_stream_range(origin.stream->id).last_position;
  }

  // The other parameters are those of FileSet::add_record().
  template <class GetAttributes, class WriteRecord>
  const FileSet::OpenFile& add_record(StreamPosition origin, std::string_view stem,
                                      GetAttributes get_attributes, WriteRecord write_record) {
    if (origin.stream == nullptr) {
      return cursorless_files_.add_record(stem, get_attributes, write_record);
    }
    size_t record_size = 0;
    const auto& file = replayable_files_.add_record(stem, get_attributes, [&](Buffer& output) {
      const size_t initial_size = output.size();
      write_record(output);
      record_size = output.size() - initial_size;
    });
    append_index_entry(
        {origin.stream->id, origin.position, file.index, static_cast<uint32_t>(record_size)});
    return file;
  }

  // For the roll.
  void set_origins(BatchOrigins origins) { origins_ = std::move(origins); }
  const BatchOrigins& get_origins() const { return origins_; }

  // Writes the records that cannot be replayed, so that they survive a crash of this process.
  void flush_cursorless_files() { cursorless_files_.flush_files(); }

  // Returns the files without the records at or below `published`. This invalidates the files that
  // an earlier call returned.
  CommitBatch build_commit_batch(const Positions& published);

  // Returns the records without cursors that a crashed writer has left in `directory`.
  static CommitBatch recover_cursorless_files(const std::filesystem::path& directory,
                                              StreamId writer_id);

 private:
  struct StreamRange {
    uint64_t first_position = 0;
    uint64_t last_position = 0;
  };
  struct IndexEntry {
    StreamId stream;
    uint64_t position;
    uint32_t file_index;
    uint32_t size;
  };

  StreamRange& get_stream_range(StreamId stream);
  void append_index_entry(const IndexEntry& entry);
  void write_index();
  void rewrite_without_published(const Positions& published, CommitBatch& commit_batch);

  std::filesystem::path directory_;
  StreamId writer_id_;
  WriteRunner run_write_;
  FileSet cursorless_files_;
  FileSet replayable_files_;
  std::map<StreamId, StreamRange> ranges_;
  std::pair<const StreamId, StreamRange>* cached_range_ = nullptr;
  std::vector<IndexEntry> index_buffer_;
  uint64_t index_size_ = 0;
  BatchOrigins origins_;
};

}  // namespace runnel::hdfs_bucket
