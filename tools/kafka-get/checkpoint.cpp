// The metadata is runnel-2:SEAL:HEADER:SEGMENTS:ANCHORS. The last three are lists separated by
// commas, whose items are hexadecimal numbers separated by dots:
//
//   HEADER    STREAM.CLOCK_ORIGIN.LIMIT_OFFSET.TOPIC_START_TIME.TOPIC_START_PARTITION_COUNT
//   SEGMENTS  START_OFFSET.SHIFT,...
//   ANCHORS   DISTANCE_FROM_THE_PREVIOUS_OFFSET.CHECKSUM.LEADER_EPOCH_PLUS_1,...
#include "tools/kafka-get/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <ranges>

#include "common/base/checksum.hpp"
#include "common/base/text.hpp"

namespace runnel::kafka_get {
namespace {

constexpr std::string_view metadata_prefix = "runnel-2:";
constexpr std::string_view legacy_metadata_prefix = "runnel-1:";

// Over 16 million records per second, which no partition reaches.
constexpr int64_t positions_per_ms = 16'384;
// Keeps the metadata within the broker's default offset.metadata.max.bytes of 4096.
constexpr size_t max_segment_count = 64;

std::string compute_seal(std::string_view fields, uint64_t log_id, int64_t acked_offset) {
  return fmt::format(
      "{:016x}:", compute_checksum(fields, compute_checksum(std::to_string(acked_offset), log_id)));
}

template <size_t Size>
std::optional<std::vector<std::array<uint64_t, Size>>> parse_tuples(std::string_view list) {
  std::vector<std::array<uint64_t, Size>> tuples;
  if (list.empty()) return tuples;
  for (const std::string_view item : split_text(list, ',')) {
    const std::vector<std::string_view> numbers = split_text(item, '.');
    if (numbers.size() != Size) return std::nullopt;
    tuples.emplace_back();
    for (size_t i = 0; i < Size; ++i) {
      const auto number = parse_integer<uint64_t>(numbers[i], 16);
      if (!number) return std::nullopt;
      tuples.back()[i] = *number;
    }
  }
  return tuples;
}

}  // namespace

Checkpoint Checkpoint::start_stream(StreamId stream, int64_t offset, int64_t now_ms) {
  return {.stream = stream,
          .clock_origin_ms = now_ms - offset / positions_per_ms - 1,
          .acked_offset = offset,
          .limit_offset = offset,
          .segments = {{offset, 0}}};
}

Checkpoint Checkpoint::continue_legacy_stream(StreamId stream, int64_t offset, int64_t end_offset,
                                              int64_t now_ms) {
  // The sink is past `end_offset` if the log has been truncated since.
  constexpr int64_t max_truncated_count = int64_t{1} << 32;
  Checkpoint checkpoint = start_stream(stream, offset, now_ms);
  checkpoint.clock_origin_ms -= (end_offset + max_truncated_count) / positions_per_ms;
  checkpoint.renumber_from(std::max(offset, end_offset), now_ms);
  return checkpoint;
}

std::string Checkpoint::format_metadata(uint64_t log_id) const {
  std::string fields =
      fmt::format("{:016x}.{:x}.{:x}.{:x}.{:x}:", stream, static_cast<uint64_t>(clock_origin_ms),
                  limit_offset, topic_start.time_ms, topic_start.partition_count);
  const auto get_separator = [&] { return fields.back() == ':' ? "" : ","; };
  for (const auto& [start_offset, shift] : segments)
    fmt::format_to(std::back_inserter(fields), "{}{:x}.{:x}", get_separator(), start_offset, shift);
  fields += ':';
  int64_t previous_offset = 0;
  for (const RecordAnchor& anchor : anchors) {
    fmt::format_to(std::back_inserter(fields), "{}{:x}.{:x}.{:x}", get_separator(),
                   anchor.offset - previous_offset, anchor.checksum, anchor.leader_epoch + 1);
    previous_offset = anchor.offset;
  }
  return fmt::format("{}{}{}", metadata_prefix, compute_seal(fields, log_id, acked_offset), fields);
}

std::optional<Checkpoint> Checkpoint::parse_metadata(std::string_view metadata, uint64_t log_id,
                                                     int64_t acked_offset) {
  if (!consume_prefix(metadata, metadata_prefix)) return std::nullopt;
  const std::string_view fields = metadata.substr(metadata.find(':') + 1);
  if (!metadata.starts_with(compute_seal(fields, log_id, acked_offset))) return std::nullopt;
  const std::vector<std::string_view> lists = split_text(fields, ':');
  if (lists.size() != 3) return std::nullopt;
  const auto header = parse_tuples<5>(lists[0]);
  const auto segments = parse_tuples<2>(lists[1]);
  const auto anchors = parse_tuples<3>(lists[2]);
  if (!header || header->size() != 1 || !segments || segments->empty() || !anchors)
    return std::nullopt;

  const auto [stream, clock_origin_ms, limit_offset, start_ms, partition_count] = header->front();
  Checkpoint checkpoint{
      .stream = stream,
      .clock_origin_ms = static_cast<int64_t>(clock_origin_ms),
      .acked_offset = acked_offset,
      .limit_offset = static_cast<int64_t>(limit_offset),
      .topic_start = {static_cast<int64_t>(start_ms), static_cast<int32_t>(partition_count)}};
  for (const auto& [start_offset, shift] : *segments)
    checkpoint.segments.push_back({static_cast<int64_t>(start_offset), shift});
  uint64_t offset = 0;
  for (const auto& [distance, checksum, epoch_plus_one] : *anchors) {
    offset += distance;
    checkpoint.anchors.push_back({static_cast<int64_t>(offset), static_cast<uint32_t>(checksum),
                                  static_cast<int32_t>(epoch_plus_one - 1)});
  }
  if (checkpoint.segments.front().start_offset > acked_offset) return std::nullopt;
  return checkpoint;
}

std::optional<StreamId> Checkpoint::parse_legacy_metadata(std::string_view metadata) {
  if (!consume_prefix(metadata, legacy_metadata_prefix)) return std::nullopt;
  return parse_integer<StreamId>(metadata, 16);
}

int64_t Checkpoint::get_offset_after(uint64_t position) const {
  int64_t end_offset = limit_offset;
  for (const auto& segment : std::views::reverse(segments)) {
    if (position > segment.start_offset + segment.shift) {
      const uint64_t offset = std::min<uint64_t>(position - segment.shift, end_offset);
      return std::max(acked_offset, static_cast<int64_t>(offset));
    }
    end_offset = segment.start_offset;
  }
  return acked_offset;
}

void Checkpoint::advance_acked_offset(int64_t offset) {
  acked_offset = std::max(acked_offset, offset);
  while (segments.size() > 1 && segments[1].start_offset <= acked_offset)
    segments.erase(segments.begin());
}

void Checkpoint::renumber_from(int64_t offset, int64_t now_ms, uint64_t min_position) {
  const uint64_t clock_position = std::max<int64_t>(now_ms - clock_origin_ms, 0) * positions_per_ms;
  const uint64_t base_position =
      std::max({get_limit_position(), clock_position, min_position, static_cast<uint64_t>(offset)});
  std::erase_if(segments, [&](const Segment& segment) { return segment.start_offset >= offset; });
  // With too many segments, all unacknowledged records are renumbered, which may duplicate them.
  int64_t start_offset = offset;
  if (segments.size() >= max_segment_count) {
    segments.clear();
    start_offset = acked_offset;
  }
  segments.push_back({start_offset, base_position - start_offset});
  limit_offset = offset;
  std::erase_if(anchors, [&](const RecordAnchor& anchor) { return anchor.offset >= offset; });
  advance_acked_offset(acked_offset);
}

void Checkpoint::rewind_to(int64_t offset, int64_t now_ms) {
  acked_offset = std::min(acked_offset, offset);
  renumber_from(offset, now_ms);
}

}  // namespace runnel::kafka_get
