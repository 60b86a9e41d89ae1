#include "tools/ev-spool/spool_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/checksum.hpp"
#include "common/delivery/state_file.hpp"

namespace runnel::ev_spool {
namespace {

constexpr std::string_view version_1_line = "runnel-spool 1";
constexpr std::string_view version_2_line = "runnel-spool 2";
constexpr std::array<std::string_view, 4> status_names{"open", "abandoned", "closed", "delivered"};

int64_t read_seconds(StateLine& line) { return static_cast<int64_t>(line.read_number()); }

void parse_segment_line(StateLine& line, StreamId stream, SpoolState& state) {
  SegmentEntry& entry = state.segments[{line.read_number(), stream}];
  entry.version = line.read_number();
  const auto* const name = std::ranges::find(status_names, line.read_word());
  if (name == status_names.end()) line.throw_parse_error("a segment status");
  entry.status = static_cast<SegmentStatus>(name - status_names.begin());
  entry.size = line.read_number();
  entry.record_count = line.read_number();
  entry.acked_offset = line.read_number();
}

void parse_version_2_line(StateLine& line, SpoolState& state) {
  const std::string_view keyword = line.read_word();
  const uint64_t id = line.read_number(16);
  if (keyword == "spool") {
    state.source_id = id;
    state.location = {line.read_number(16), line.read_number(16), line.read_number()};
    state.last_segment_number = line.read_number();
  } else if (keyword == "stream") {
    state.streams.push_back(id);
  } else if (keyword == "writer") {
    state.writers[id] = read_seconds(line);
  } else if (keyword == "segment") {
    parse_segment_line(line, id, state);
  } else if (keyword == "incoming") {
    state.incoming_streams[id] = {line.read_number(), read_seconds(line)};
  } else if (keyword == "upstream") {
    state.upstream_sources[id] = read_seconds(line);
  } else if (keyword != "checksum") {
    line.throw_parse_error();
  }
}

SpoolState parse_version_1(std::string_view contents, std::string_view file_name,
                           uint64_t& acked_position) {
  SpoolState state;
  for (StateLine& line : parse_state_file(contents, version_1_line, file_name)) {
    const std::string_view keyword = line.read_word();
    const StreamId stream = line.read_number(16);
    if (keyword == "stream") {
      state.source_id = stream;
      acked_position = line.read_number();
      state.last_segment_number = line.read_number();
    } else if (keyword == "incoming") {
      state.incoming_streams[stream] = {line.read_number(), read_seconds(line)};
    } else {
      line.throw_parse_error(R"("stream" or "incoming")");
    }
  }
  return state;
}

}  // namespace

void SpoolState::add_stream(StreamId stream) {
  if (std::ranges::find(streams, stream) == streams.end()) streams.push_back(stream);
}

SegmentEntry& SpoolState::add_segment(SegmentId id) {
  add_stream(id.stream);
  last_segment_number = std::max(last_segment_number, id.number);
  return segments[id];
}

void SpoolState::merge_incoming_positions(const Positions& positions, int64_t now_seconds) {
  for (const auto& [stream, position] : positions) {
    if (position > get_incoming_position(stream))
      incoming_streams[stream] = {position, now_seconds};
  }
}

uint64_t SpoolState::get_incoming_position(StreamId stream) const {
  const auto found = incoming_streams.find(stream);
  return found == incoming_streams.end() ? 0 : found->second.position;
}

void SpoolState::evict_expired_entries(int64_t now_seconds) {
  const int64_t min_seconds = now_seconds - stream_lifetime_seconds;
  std::erase_if(incoming_streams,
                [&](const auto& entry) { return entry.second.last_seen_seconds < min_seconds; });
  std::erase_if(upstream_sources, [&](const auto& entry) { return entry.second < min_seconds; });
  std::erase_if(writers, [&](const auto& entry) {
    return entry.second != 0 && entry.second < now_seconds - interruption_lifetime_seconds;
  });
}

std::vector<StreamId> SpoolState::list_retirable_streams() const {
  if (streams.size() <= retained_stream_count) return {};
  std::set<StreamId> undelivered_streams;
  for (const auto& [id, entry] : segments) {
    if (entry.status != SegmentStatus::delivered) undelivered_streams.insert(id.stream);
  }
  std::vector<StreamId> finished_streams = streams;
  std::erase_if(finished_streams, [&](StreamId stream) {
    return writers.contains(stream) || undelivered_streams.contains(stream);
  });
  finished_streams.resize(finished_streams.size() -
                          std::min(finished_streams.size(), retained_stream_count));
  return finished_streams;
}

SpoolState parse_spool_state(std::string_view contents, std::string_view file_name,
                             std::optional<uint64_t>& acked_position_v1) {
  if (contents.substr(0, contents.find('\n')) == version_1_line) {
    return parse_version_1(contents, file_name, acked_position_v1.emplace());
  }
  SpoolState state;
  for (StateLine& line : parse_state_file(contents, version_2_line, file_name)) {
    parse_version_2_line(line, state);
  }
  // The serialization is canonical, and includes the checksum.
  if (serialize_spool_state(state) != contents) {
    const std::string_view rest = contents.substr(version_2_line.size() + 1);
    StateLine(rest.substr(0, rest.find('\n')), file_name, 2)
        .throw_parse_error("the checksum of the lines that follow");
  }
  return state;
}

std::string serialize_spool_state(const SpoolState& state) {
  std::string lines = fmt::format("spool {:016x} {:016x} {:016x} {} {}\n", state.source_id,
                                  state.location.machine_hash, state.location.path_hash,
                                  state.location.inode, state.last_segment_number);
  for (const StreamId stream : state.streams) lines += fmt::format("stream {:016x}\n", stream);
  for (const auto& [stream, seconds] : state.writers) {
    lines += fmt::format("writer {:016x} {}\n", stream, seconds);
  }
  for (const auto& [id, entry] : state.segments) {
    lines += fmt::format("segment {:016x} {} {} {} {} {} {}\n", id.stream, id.number, entry.version,
                         status_names.at(static_cast<size_t>(entry.status)), entry.size,
                         entry.record_count, entry.acked_offset);
  }
  for (const auto& [stream, entry] : state.incoming_streams) {
    lines +=
        fmt::format("incoming {:016x} {} {}\n", stream, entry.position, entry.last_seen_seconds);
  }
  for (const auto& [source_id, seconds] : state.upstream_sources) {
    lines += fmt::format("upstream {:016x} {}\n", source_id, seconds);
  }
  return serialize_state_file(version_2_line,
                              fmt::format("checksum {:016x}\n{}", compute_checksum(lines), lines));
}

}  // namespace runnel::ev_spool
