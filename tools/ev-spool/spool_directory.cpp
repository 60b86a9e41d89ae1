#include "tools/ev-spool/spool_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <set>

#include <ranges>

#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/system_calls.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "tools/ev-spool/frame.hpp"

namespace runnel::ev_spool {
namespace {

namespace fs = std::filesystem;

File open_existing_file(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 && errno != ENOENT) throw_system_error("cannot open {}", path.string());
  return {descriptor, path.string()};
}

File acquire_shared_lock(const fs::path& directory, SpoolDirectory::Access access) {
  if (access == SpoolDirectory::Access::inspect) {
    if (fs::exists(directory / "lock")) return {};
    throw FatalError("{} is not a spool directory: it has no file named 'lock'",
                     directory.string());
  }
  create_directories_durably(directory, 0700);
  File lock(directory / "lock", O_RDWR | O_CREAT, 0600);
  if (::flock(lock.get_descriptor(), LOCK_SH | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) throw_system_error("cannot lock {}", lock.get_name());
  throw TemporaryError("cannot lock {}: another ev-spool, of an older release, is using it",
                       directory.string());
}

// The host name is no part of it, because a container gets a new one at each start.
SpoolLocation detect_location(const fs::path& directory) {
  constexpr const char* machine_id_path = "/etc/machine-id";
  const bool has_machine_id = ::access(machine_id_path, R_OK) == 0;
  return {compute_checksum(has_machine_id ? read_file(machine_id_path, kibibyte) : ""),
          compute_checksum(fs::canonical(directory).string()),
          File(directory, O_RDONLY).get_status().st_ino};
}

// The stream is 0 for the name of a version 1 segment.
std::optional<SegmentId> parse_segment_name(const fs::path& path) {
  const std::string stem = path.stem().string();
  const size_t dash_index = stem.find('-');
  const auto number = parse_integer<uint64_t>(stem.substr(0, dash_index));
  const auto stream = dash_index == std::string::npos
                          ? std::optional<StreamId>(0)
                          : parse_integer<StreamId>(stem.substr(dash_index + 1), 16);
  if (path.extension() != ".segment" || !number || !stream) return std::nullopt;
  return SegmentId{*number, *stream};
}

// Extends `entry` over the valid frames up to `limit`, and adds their positions to `positions`.
void scan_frames(const File& segment, uint64_t limit, SegmentEntry& entry, Positions& positions) {
  Buffer buffer;
  while (const auto frame = find_frame(segment, entry.size, limit, buffer)) {
    entry.size = frame->end;
    entry.record_count += std::ranges::count(frame->records, '\n');
    for (const auto& [stream, position] : frame->positions) {
      positions[stream] = std::max(positions[stream], position);
    }
  }
}

// Like replace_file_durably(), but it allocates no block unless `contents` outgrows the spare file.
void exchange_with_spare_file(const fs::path& path, std::string_view contents) {
  const std::string spare_path = path.string() + ".spare";
  const File spare_file(spare_path, O_WRONLY | O_CREAT, 0600);
  spare_file.write_bytes(contents);
  fs::resize_file(spare_path, contents.size());
  spare_file.sync_to_disk();
  // The exchange fails if `path` does not exist yet, or the file system does not support it.
  if (exchange_paths(spare_path.c_str(), path.c_str()) != 0 &&
      ::rename(spare_path.c_str(), path.c_str()) != 0) {
    throw_system_error("cannot rename {} to {}", spare_path, path.string());
  }
  sync_directory(path.parent_path());
}

}  // namespace

SpoolDirectory::SpoolDirectory(fs::path path, Access access, StallMonitor& stalls)
    : path_(std::move(path)),
      access_(access),
      shared_lock_(acquire_shared_lock(path_, access)),
      flags_(path_),
      lock_watch_(stalls),
      location_(detect_location(path_)),
      fallback_id_(generate_random_number()) {
  if (access == Access::deliver) {
    reader_lock_ = File(path_ / "reader.lock", O_RDWR | O_CREAT, 0600);
    if (!reader_lock_.try_acquire_lock() || flags_.is_set(ProcessFlag::reader_running, 0)) {
      throw TemporaryError(
          "cannot lock {}: another ev-spool is delivering its records; to only store, use --put",
          path_.string());
    }
    flags_.set_flag(ProcessFlag::reader_running, 0, true);
  }
  synchronize_state();
}

void SpoolDirectory::refresh_state() {
  if (has_state_file_changed() || has_dead_writer()) synchronize_state();
}

// Each process can derive the unsaved changes again, and only delivery frees disk space.
void SpoolDirectory::synchronize_state() {
  try {
    update_state([](SpoolState&) {});
  } catch (const DiskFullError& error) {
    log::debug("{}", error.what());
  }
}

void SpoolDirectory::update_state(const std::function<void(SpoolState&)>& modify_state) {
  const File state_lock(path_, O_RDONLY | O_DIRECTORY);
  if (!state_lock.try_acquire_lock()) {
    lock_watch_.begin_wait(
        fmt::format("the lock on {}: flock holds it for a backup, or an ev-spool that is suspended "
                    "or waits for the disk",
                    path_.string()));
    state_lock.acquire_lock();
    lock_watch_.end_wait();
  }
  if (has_state_file_changed()) load_state();
  recover_dead_writers();
  if (access_ == Access::inspect) return;
  remove_delivered_files();
  std::erase_if(state_.segments,
                [](const auto& entry) { return entry.second.status == SegmentStatus::delivered; });
  modify_state(state_);
  state_.evict_expired_entries(std::time(nullptr));
  try {
    save_state();
  } catch (const DiskFullError&) {
    remove_delivered_files();
    save_state();
  }
  remove_delivered_files();
}

bool SpoolDirectory::has_state_file_changed() const {
  if (!file_contents_) return true;
  const File file = open_existing_file(path_ / "state");
  Buffer buffer;
  const std::string_view prefix = file ? file.read_at_offset(0, state_prefix_size, buffer) : "";
  return prefix != std::string_view(*file_contents_).substr(0, state_prefix_size);
}

bool SpoolDirectory::is_writer_running(StreamId stream) const {
  return flags_.is_set(ProcessFlag::writer_running, stream);
}

bool SpoolDirectory::has_dead_writer() const {
  return std::ranges::any_of(state_.writers, [this](const auto& writer) {
    return writer.second == 0 && !is_writer_running(writer.first);
  });
}

void SpoolDirectory::load_state() {
  const std::string path = path_ / "state";
  const bool has_file = fs::exists(path);
  const bool is_first_load = !file_contents_;
  std::string contents = has_file ? read_file(path, SIZE_MAX) : "";
  std::optional<uint64_t> acked_position_v1;
  if (has_file) {
    state_ = parse_spool_state(contents, path, acked_position_v1);
  } else if (is_first_load) {  // otherwise the file was deleted, and the last state replaces it
    state_.source_id = fallback_id_;
  }
  file_contents_ = std::move(contents);
  // Processes that share the directory may see it at different paths, so each checks only once.
  if (is_first_load || acked_position_v1) {
    if (!acked_position_v1 && !state_.location.is_same_spool(location_) &&
        !flags_.is_set(ProcessFlag::reader_running, 0) &&
        !flags_.is_set_for_any_stream(ProcessFlag::writer_running)) {
      state_.source_id = fallback_id_;
    }
    state_.location = location_;
    adopt_unlisted_segments(acked_position_v1);
  }
}

// The segments become open, so that recover_dead_writers() scans them.
void SpoolDirectory::adopt_unlisted_segments(std::optional<uint64_t> acked_position_v1) {
  std::set<fs::path> listed_paths;
  for (const auto& [id, entry] : state_.segments) {
    listed_paths.insert(get_segment_path(id, entry.version));
  }
  std::map<SegmentId, fs::path> unlisted_paths;
  for (const auto& file : fs::directory_iterator(path_)) {
    const auto id = parse_segment_name(file.path());
    if (id && !listed_paths.contains(file.path())) unlisted_paths[*id] = file.path();
  }
  if (acked_position_v1) state_.add_stream(state_.source_id);
  for (const auto& [name_id, path] : unlisted_paths) {
    SegmentId id = name_id;
    if (id.stream == 0) id.stream = acked_position_v1 ? state_.source_id : fallback_id_;
    SegmentEntry& entry = state_.add_segment(id);
    if (name_id.stream != 0) continue;
    entry.version = 1;
    const uint64_t acked_position = std::max(acked_position_v1.value_or(0), id.make_position(0));
    entry.acked_offset = std::min(acked_position - id.make_position(0), fs::file_size(path));
    // The state of version 1 has the incoming positions of all segments but the last.
    if (name_id != unlisted_paths.rbegin()->first && acked_position_v1) {
      entry.status = SegmentStatus::closed;
      entry.size = fs::file_size(path);
    }
  }
}

void SpoolDirectory::recover_dead_writers() {
  // The writers come first, so that one that dies between the two loops is found by the next call.
  for (auto& [stream, interrupted_at_seconds] : state_.writers) {
    if (interrupted_at_seconds == 0 && !is_writer_running(stream)) {
      interrupted_at_seconds = std::time(nullptr);
    }
  }
  std::set<StreamId> later_streams;
  for (auto& [id, entry] : std::views::reverse(state_.segments)) {
    const bool has_successor = !later_streams.insert(id.stream).second;
    if (entry.status == SegmentStatus::open && (has_successor || !is_writer_running(id.stream))) {
      recover_segment(id, entry);
    }
  }
}

// A killed writer may have left complete frames that are not synced or not in the state.
void SpoolDirectory::recover_segment(SegmentId id, SegmentEntry& entry) {
  entry.status = SegmentStatus::abandoned;
  try {
    const File segment = open_segment(id, entry.version);
    if (!segment) return;
    if (access_ != Access::inspect) segment.sync_to_disk();
    Positions positions;
    scan_frames(segment, segment.get_status().st_size, entry, positions);
    state_.merge_incoming_positions(positions, std::time(nullptr));
    const std::optional<uint64_t> synced_size = read_synced_size(segment);
    entry.size = std::max(entry.size, synced_size.value_or(0));
    if (synced_size || entry.version == 1) entry.status = SegmentStatus::closed;
  } catch (const SystemError& error) {  // the reader retries the segment
    log::warning("{}; a replay of its last records may be stored twice", error.what());
  }
}

void SpoolDirectory::remove_delivered_files() const {
  for (const auto& [id, entry] : state_.segments) {
    if (entry.status == SegmentStatus::delivered) fs::remove(get_segment_path(id, entry.version));
  }
}

void SpoolDirectory::save_state() {
  std::string contents = serialize_spool_state(state_);
  if (contents == file_contents_) return;
  exchange_with_spare_file(path_ / "state", contents);
  file_contents_ = std::move(contents);
}

fs::path SpoolDirectory::get_segment_path(SegmentId id, uint64_t version) const {
  return path_ / (version == 1 ? fmt::format("{}.segment", id.number)
                               : fmt::format("{}-{:016x}.segment", id.number, id.stream));
}

File SpoolDirectory::open_segment(SegmentId id, uint64_t version) const {
  return open_existing_file(get_segment_path(id, version));
}

uint64_t SpoolDirectory::measure_total_size() const {
  uint64_t total_size = 0;
  for (const auto& [id, entry] : state_.segments) {
    if (entry.status == SegmentStatus::open) {
      std::error_code error;
      const uint64_t size = fs::file_size(get_segment_path(id), error);
      total_size += error ? 0 : size;
    } else if (entry.status != SegmentStatus::delivered) {
      total_size += entry.size;
    }
  }
  return total_size;
}

Positions SpoolDirectory::scan_incoming_positions(StreamId own_stream) const {
  Positions positions;
  for (const auto& [id, entry] : state_.segments) {
    if (entry.status != SegmentStatus::open || id.stream == own_stream) continue;
    try {
      const File segment = open_segment(id);
      SegmentEntry scanned_entry = entry;
      if (segment) {
        scan_frames(segment, read_synced_size(segment).value_or(0), scanned_entry, positions);
      }
    } catch (const SystemError& error) {  // the reader reports it; here it risks only a duplicate
      log::debug("{}", error.what());
    }
  }
  return positions;
}

}  // namespace runnel::ev_spool
