#include "tools/hdfs-bucket/commit/commit_entry.hpp"

#include <fmt/format.h>

#include "common/delivery/state_file.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr int current_entry_version = 3;

std::string format_version_line(int version) { return fmt::format("runnel-commit {}", version); }

int detect_entry_version(std::string_view text) {
  for (int version = 1; version < current_entry_version; ++version) {
    if (text.starts_with(format_version_line(version) + '\n')) return version;
  }
  return current_entry_version;
}

SourceWatermark& find_source_watermark(StateLine& line, WatermarkState& watermarks) {
  const auto source = watermarks.source_watermarks.find(line.read_number(16));
  if (source == watermarks.source_watermarks.end())
    line.throw_parse_error("the source of an earlier hold line");
  return source->second;
}

void parse_watermark_line(std::string_view keyword, StateLine& line, int version,
                          WatermarkState& watermarks) {
  const auto read_time = [&] { return static_cast<int64_t>(line.read_number()); };
  if (keyword == "source") {
    const uint64_t source_id = line.read_number(16);
    watermarks.known_sources[source_id] = read_time();
  } else if (keyword == "time") {
    StreamEventTimes& times = watermarks.stream_times[line.read_number(16)];
    times = {read_time(), read_time()};
    if (version < 3) times.lagging_ms = std::min(times.lagging_ms, times.drained_ms);
  } else if (keyword == "hold") {
    const uint64_t source_id = line.read_number(16);
    watermarks.source_watermarks[source_id] = {read_time(), read_time(), line.read_escaped_text()};
  } else if (keyword == "description" || keyword == "slowest") {
    SourceWatermark& source = find_source_watermark(line, watermarks);
    (keyword == "slowest" ? source.slowest_stream : source.description) = line.read_escaped_text();
  } else if (keyword == "open") {
    const int64_t end_ms = read_time();
    watermarks.open_directories[line.read_escaped_text()] = end_ms;
  } else if (keyword == "latest") {
    watermarks.max_event_time_ms = read_time();
    watermarks.max_event_time_updated_at_ms = read_time();
  } else {
    line.throw_parse_error();
  }
}

// The format has no negative numbers, so a time before 1970 is stored as 0.
std::string serialize_watermarks(const WatermarkState& watermarks) {
  const auto clamp_time = [](int64_t time_ms) { return std::max<int64_t>(time_ms, 0); };
  std::string lines;
  for (const auto& [source_id, committed_at_ms] : watermarks.known_sources)
    lines += fmt::format("source {:016x} {}\n", source_id, clamp_time(committed_at_ms));
  if (watermarks.max_event_time_ms != 0) {
    lines += fmt::format("latest {} {}\n", clamp_time(watermarks.max_event_time_ms),
                         watermarks.max_event_time_updated_at_ms);
  }
  for (const auto& [stream, times] : watermarks.stream_times) {
    lines += fmt::format("time {:016x} {} {}\n", stream, clamp_time(times.lagging_ms),
                         clamp_time(times.drained_ms));
  }
  for (const auto& [source_id, source] : watermarks.source_watermarks) {
    lines += fmt::format("hold {:016x} {} {} {}\n", source_id, clamp_time(source.watermark_ms),
                         source.updated_at_ms, escape_state_text(source.host));
    if (!source.description.empty())
      lines +=
          fmt::format("description {:016x} {}\n", source_id, escape_state_text(source.description));
    if (!source.slowest_stream.empty())
      lines +=
          fmt::format("slowest {:016x} {}\n", source_id, escape_state_text(source.slowest_stream));
  }
  for (const auto& [directory, end_ms] : watermarks.open_directories)
    lines += fmt::format("open {} {}\n", clamp_time(end_ms), escape_state_text(directory));
  return lines;
}

}  // namespace

CommitEntry CommitEntry::parse_entry(std::string_view text, std::string_view file_name) {
  CommitEntry entry{.version = detect_entry_version(text)};
  for (StateLine& line : parse_state_file(text, format_version_line(entry.version), file_name)) {
    const std::string_view keyword = line.read_word();
    if (keyword == "stream") {
      const StreamId stream = line.read_number(16);
      entry.positions[stream] = line.read_number();
      entry.committed_at[stream] = static_cast<int64_t>(line.read_number());
    } else if (keyword == "publish") {
      const std::string upload(line.read_word());
      entry.publishes[upload] = line.read_escaped_text();
    } else if (keyword == "delete") {
      entry.deletes.emplace(line.read_word());
    } else if (keyword == "dead") {
      const StreamId writer_id = line.read_number(16);
      entry.dead_writers[writer_id] = static_cast<int64_t>(line.read_number());
    } else {
      parse_watermark_line(keyword, line, entry.version, entry.watermarks);
    }
  }
  return entry;
}

std::string CommitEntry::serialize_entry() const {
  std::string lines;
  for (const auto& [stream, position] : positions) {
    lines += fmt::format("stream {:016x} {} {}\n", stream, position, committed_at.at(stream));
  }
  for (const auto& [upload, path] : publishes) {
    lines += fmt::format("publish {} {}\n", upload, escape_state_text(path));
  }
  for (const std::string& upload : deletes) lines += fmt::format("delete {}\n", upload);
  for (const auto& [writer_id, declared_dead_at] : dead_writers) {
    lines += fmt::format("dead {:016x} {}\n", writer_id, declared_dead_at);
  }
  return serialize_state_file(format_version_line(current_entry_version),
                              lines + serialize_watermarks(watermarks));
}

}  // namespace runnel::hdfs_bucket
