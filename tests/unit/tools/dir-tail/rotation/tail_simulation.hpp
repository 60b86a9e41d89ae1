// Runs the rotation matcher and the file reader as dir-tail does, on a MemoryFileSystem. Files are
// numbered 1, 2, 3 and so on, in order of discovery. A stream's id is the number of its file plus a
// multiple of `stream_stride` for each restart.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include "tests/unit/tools/dir-tail/memory_file_system.hpp"
#include "tools/dir-tail/checkpoint/positions_format.hpp"
#include "tools/dir-tail/discovery/decompressing_file_system.hpp"
#include "tools/dir-tail/rotation/rotation_matcher.hpp"

namespace runnel::dir_tail {

struct TailSimulation {
  static constexpr StreamId stream_stride = 1'000'000;

  MemoryFileSystem disk;
  DecompressingFileSystem file_system{disk};
  std::unique_ptr<EventDecoder> decoder = std::make_unique<EventDecoder>(DecoderOptions());
  std::string glob = "/log/app.log*";
  StreamId last_stream_id = 0;
  uint64_t restart_count = 0;
  MatchOptions options{.generate_stream_id = [this] { return ++last_stream_id; }};
  bool sends_acks = true;  // the simulated sink acknowledges each line at once
  bool expects_acks = true;
  bool awaits_nul_bytes = false;
  std::vector<std::pair<std::string, std::string>> records;  // all cursors and their lines
  TrackedFiles tracked;
  MatchResult result;  // of the latest scan

  std::vector<FoundFile> find_matches() const {
    return disk.find_files([this](const std::string& path) {
      return ::fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
    });
  }

  void match_files(const std::vector<FoundFile>& matches, StartPolicy start_policy = {}) {
    const Scan scan{matches, {}, disk.get_time(), disk.get_wall_time(), std::move(start_policy)};
    result = match_rotations(tracked, scan, file_system, options);
    for (TailedFile& file : tracked.files) file.prepare_read(Duration::max(), disk.get_time());
  }

  void scan_files(StartPolicy start_policy = {}) {
    match_files(find_matches(), std::move(start_policy));
  }

  void read_file(TailedFile& file, std::multimap<StreamId, std::string>& lines) {
    for (EventBlock block; file.has_work();) {
      file.read_block({*decoder, expects_acks, awaits_nul_bytes}, block);
      for (const Event& event : block.events) {
        lines.emplace(file.get_stream() % stream_stride, event.text);
        records.emplace_back(fmt::format("{}/{}", block.stream, block.base + event.end),
                             event.text);
      }
    }
  }

  static void acknowledge_file(TailedFile& file) {
    Positions acks;
    for (const auto& entry : file.get_pending_acks()) acks[entry.stream] = entry.last_position;
    file.apply_acks(acks);
  }

  // Returns each new line as "FILE_NUMBER:TEXT", sorted by number and separated by spaces.
  std::string read_lines() {
    std::multimap<StreamId, std::string> lines;
    for (TailedFile& file : tracked.files) {
      read_file(file, lines);
      if (sends_acks) acknowledge_file(file);
    }
    std::vector<std::string> entries;
    for (const auto& [stream, text] : lines) entries.push_back(fmt::format("{}:{}", stream, text));
    return fmt::format("{}", fmt::join(entries, " "));
  }

  std::string scan_and_read(StartPolicy start_policy = {}) {
    scan_files(std::move(start_policy));
    return read_lines();
  }

  struct Backup {
    std::string positions;
    std::vector<StreamId> file_numbers;
  };

  Backup back_up_positions() const {
    Backup backup;
    std::vector<const FileCheckpoint*> checkpoints;
    for (const auto* files : {&tracked.files, &tracked.closed_files}) {
      for (const TailedFile& file : *files) {
        checkpoints.push_back(&file.get_checkpoint());
        backup.file_numbers.push_back(file.get_stream() % stream_stride);
      }
    }
    backup.positions = PositionsFormatter().format_snapshot(
        1, tracked.last_scan.value_or(ScanCheckpoint{disk.get_wall_time()}), {}, checkpoints);
    return backup;
  }

  void restore_positions(const Backup& backup) {
    tracked = {};
    ++restart_count;
    auto file_number = backup.file_numbers.begin();
    StoredPositions stored = parse_positions(backup.positions, "pos");
    tracked.last_scan = stored.scan;
    for (FileCheckpoint& checkpoint : stored.checkpoints) {
      tracked.closed_files.emplace_back(
          std::move(checkpoint), *file_number++ + restart_count * stream_stride, disk.get_time());
    }
  }

  // Closes all files and keeps only their checkpoints.
  void restart_process() { restore_positions(back_up_positions()); }

  // Returns each loss of the latest scan as "PATH:SIZE", separated by spaces.
  std::string describe_losses() const {
    std::vector<std::string> entries;
    entries.reserve(result.losses.size());
    for (const auto& [path, size] : result.losses)
      entries.push_back(fmt::format("{}:{}", path, size));
    return fmt::format("{}", fmt::join(entries, " "));
  }

  // Returns each tracked file as "FILE_NUMBER=NAME", sorted and separated by spaces.
  std::string describe_streams() const {
    std::set<std::string> entries;
    for (const TailedFile& file : tracked.files) {
      const FileCheckpoint& checkpoint = file.get_checkpoint();
      entries.insert(
          fmt::format("{}={}", file.get_stream() % stream_stride, get_file_name(checkpoint.path)));
    }
    return fmt::format("{}", fmt::join(entries, " "));
  }
};

}  // namespace runnel::dir_tail
