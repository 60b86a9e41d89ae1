#include "tools/dir-tail/checkpoint/positions_file.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::dir_tail {
namespace {

constexpr std::string_view lock_id_prefix = "source ";
constexpr size_t id_digit_count = 16;

File lock_positions_file(const std::filesystem::path& path) {
  create_directories_durably(path.parent_path());
  File lock(path.string() + ".lock", O_RDWR | O_CREAT);
  if (!lock.try_acquire_lock()) {
    throw TemporaryError(
        "cannot lock {}: another dir-tail is using it; stop that process, or use another "
        "--positions file",
        path.string());
  }
  return lock;
}

std::optional<uint64_t> read_lock_source_id(const File& lock) {
  Buffer buffer;
  std::string_view text = lock.read_at_offset(0, lock_id_prefix.size() + id_digit_count, buffer);
  if (consume_prefix(text, lock_id_prefix)) return parse_integer<uint64_t>(text, 16);
  if (text.size() < id_digit_count) return std::nullopt;
  return compute_checksum(text.substr(0, id_digit_count));  // as with version 1
}

uint64_t derive_source_id(const std::filesystem::path& path,
                          const std::vector<std::string>& globs) {
  constexpr const char* machine_id_path = "/etc/machine-id";
  const std::string machine_id =
      ::access(machine_id_path, R_OK) == 0 ? read_file(machine_id_path, mebibyte) : "";
  return compute_checksum(fmt::format("{}\n{}\n{}\n{}", machine_id, get_host_name(), path.string(),
                                      fmt::join(globs, "\n")));
}

}  // namespace

PositionsFile::PositionsFile(const std::filesystem::path& path,
                             const std::vector<std::string>& globs)
    : path_(std::filesystem::absolute(path).lexically_normal()),
      lock_(lock_positions_file(path_)),
      lock_source_id_(read_lock_source_id(lock_)),
      source_id_(lock_source_id_ ? *lock_source_id_ : derive_source_id(path_, globs)) {}

bool PositionsFile::is_state_path(const std::filesystem::path& path) const {
  std::string_view suffix = path.native();
  return consume_prefix(suffix, path_.native()) &&
         (suffix.empty() || suffix == ".lock" || suffix == ".tmp");
}

std::optional<StoredPositions> PositionsFile::load_positions() {
  if (!std::filesystem::exists(path_)) return std::nullopt;
  StoredPositions stored = parse_positions(read_file(path_, SIZE_MAX), path_.native());
  if (stored.source_id != 0) source_id_ = stored.source_id;
  if (stored.damaged_line_number != 0) {
    log::warning("{} is damaged from line {} on, so unacknowledged records may be duplicated",
                 path_.string(), stored.damaged_line_number);
  }
  return stored;
}

void PositionsFile::save_snapshot(const ScanCheckpoint& scan, const std::set<StreamId>& streams,
                                  const std::vector<const FileCheckpoint*>& checkpoints) {
  const std::string_view text = formatter_.format_snapshot(source_id_, scan, streams, checkpoints);
  replace_file_durably(path_, text);
  journal_ = File(path_, O_WRONLY | O_APPEND);
  snapshot_size_ = text.size();
  journal_size_ = 0;
  unwritten_entries_.clear();
  has_unsynced_entries_ = false;
  file_indexes_.clear();
  for (const FileCheckpoint* checkpoint : checkpoints) {
    file_indexes_.emplace(checkpoint, file_indexes_.size());
  }
  // After the snapshot, so that an id without a positions file shows that the file was deleted.
  if (std::exchange(lock_source_id_, source_id_) != source_id_) {
    lock_.seek_to_offset(0);
    lock_.write_bytes(fmt::format("{}{:016x}\n", lock_id_prefix, source_id_));
    lock_.sync_to_disk();
  }
}

void PositionsFile::append_journal_entry(const FileCheckpoint& checkpoint,
                                         const std::optional<EmittedRange>& range,
                                         std::optional<uint64_t> cut) {
  const std::string_view text =
      formatter_.format_journal_entry(file_indexes_.at(&checkpoint), range, cut);
  unwritten_entries_ += text;
  journal_size_ += text.size();
  has_unsynced_entries_ = true;
}

void PositionsFile::write_journal() {
  journal_.write_bytes(unwritten_entries_);
  unwritten_entries_.clear();
}

void PositionsFile::sync_journal() {
  write_journal();
  if (std::exchange(has_unsynced_entries_, false)) journal_.sync_to_disk();
}

bool PositionsFile::needs_compaction() const {
  return journal_size_ > std::max<size_t>(mebibyte, snapshot_size_);
}

}  // namespace runnel::dir_tail
