// The --positions file and its lock file. positions_format.hpp defines the text.
//
// A snapshot is synced before it replaces the file. A journal entry is only written, which survives
// a crash of the process, and is synced later: a power failure may then cause duplicates.
//
// Both files store the source id, so that it survives the deletion of either.
#pragma once

#include <filesystem>
#include <unordered_map>

#include "common/base/file.hpp"
#include "tools/dir-tail/checkpoint/positions_format.hpp"

namespace runnel::dir_tail {

class PositionsFile {
 public:
  // Throws TemporaryError if another process has locked `path`. `globs` are absolute.
  PositionsFile(const std::filesystem::path& path, const std::vector<std::string>& globs);

  const std::filesystem::path& get_path() const { return path_; }

  // Returns whether `path` is the positions file, its lock file or its temporary file.
  bool is_state_path(const std::filesystem::path& path) const;

  // Returns nullopt if the file does not exist. Call it once, before the methods below.
  std::optional<StoredPositions> load_positions();

  // Returns whether the lock file showed an earlier run, until the first snapshot.
  bool has_earlier_run() const { return lock_source_id_.has_value(); }

  // Returns an id that distinguishes this source from others that write to the same sink root. If
  // neither file has one, it is derived from the machine, the path and the globs, so that a sink
  // can recognize a source that has lost both files.
  uint64_t get_source_id() const { return source_id_; }

  void save_snapshot(const ScanCheckpoint& scan, const std::set<StreamId>& streams,
                     const std::vector<const FileCheckpoint*>& checkpoints);

  // `checkpoint` must be in the last snapshot. The entry is buffered until write_journal().
  void append_journal_entry(const FileCheckpoint& checkpoint,
                            const std::optional<EmittedRange>& range, std::optional<uint64_t> cut);
  void write_journal();
  bool has_unsynced_entries() const { return has_unsynced_entries_; }
  void sync_journal();
  // Returns whether the journal is large enough to be worth replacing with a snapshot.
  bool needs_compaction() const;

 private:
  std::filesystem::path path_;
  File lock_;
  File journal_;
  std::string unwritten_entries_;
  std::optional<uint64_t> lock_source_id_;
  uint64_t source_id_;
  PositionsFormatter formatter_;
  std::unordered_map<const FileCheckpoint*, size_t> file_indexes_;
  size_t snapshot_size_ = 0;
  size_t journal_size_ = 0;
  bool has_unsynced_entries_ = false;
};

}  // namespace runnel::dir_tail
