// The state of one partition's stream, which a group stores as the metadata of its offset.
//
// A record's position is its offset + 1 + the shift of its segment. A position never names two
// records, because:
// - A record is written only once a stored checkpoint has its offset below `limit_offset`. So the
//   newest anchor covers all that a sink may have, even past `acked_offset`.
// - Positions are reused only for a replay, up to an anchor that the log still has.
// - All other records are renumbered, with positions above every earlier one. This happens after a
//   truncation, and whenever a member takes the partition over, since the checkpoint may have been
//   restored from a backup. The new positions follow the wall clock, which advances faster than any
//   partition, so they also exceed those of the runs that such a checkpoint does not know.
//
// Renumbering keeps the stream id. So an ack covers the earlier segments too, and a sink stores one
// position per partition, however often the group rebalances.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/delivery/cursor.hpp"
#include "tools/kafka-get/record_anchor.hpp"

namespace runnel::kafka_get {

// When a group began to read a topic. -o applies only to the first `partition_count` partitions.
struct TopicStart {
  int64_t time_ms = 0;
  int32_t partition_count = 0;

  bool operator==(const TopicStart&) const = default;
};

struct Checkpoint {
  struct Segment {
    int64_t start_offset = 0;
    uint64_t shift = 0;

    bool operator==(const Segment&) const = default;
  };

  StreamId stream = 0;
  int64_t clock_origin_ms = 0;        // the epoch time that corresponds to position 0
  int64_t acked_offset = 0;           // the group's offset: the first that is not acknowledged
  int64_t limit_offset = 0;           // no record at or after it has a position yet
  std::vector<Segment> segments;      // sorted, and never empty; the first contains `acked_offset`
  std::vector<RecordAnchor> anchors;  // sorted, and below `limit_offset`
  TopicStart topic_start;

  static Checkpoint start_stream(StreamId stream, int64_t offset, int64_t now_ms);

  // Continues a stream of runnel-1 metadata, which has no limit. Any record below `end_offset` may
  // already have reached the sink.
  static Checkpoint continue_legacy_stream(StreamId stream, int64_t offset, int64_t end_offset,
                                           int64_t now_ms);

  // The metadata is sealed with `log_id` and `acked_offset`. Parsing returns nullopt if either
  // differs, as after a copy to a mirror, or if `metadata` is not in the runnel-2 format.
  std::string format_metadata(uint64_t log_id) const;
  static std::optional<Checkpoint> parse_metadata(std::string_view metadata, uint64_t log_id,
                                                  int64_t acked_offset);
  static std::optional<StreamId> parse_legacy_metadata(std::string_view metadata);

  // Requires `offset` >= `acked_offset`.
  uint64_t get_position(int64_t offset) const {
    auto segment = segments.rbegin();
    while (segment->start_offset > offset) ++segment;
    return offset + 1 + segment->shift;
  }
  // Returns a position that no record below `limit_offset` exceeds, and that all others exceed.
  uint64_t get_limit_position() const { return limit_offset + segments.back().shift; }
  // Returns the first unacknowledged offset whose position is above `position`.
  int64_t get_offset_after(uint64_t position) const;

  void advance_acked_offset(int64_t offset);

  // Makes `offset` the limit. The records from there on get positions above all earlier ones, and
  // above `min_position`.
  void renumber_from(int64_t offset, int64_t now_ms, uint64_t min_position = 0);
  // Like renumber_from(), but also withdraws the acks from `offset` on.
  void rewind_to(int64_t offset, int64_t now_ms);

  bool operator==(const Checkpoint&) const = default;
};

}  // namespace runnel::kafka_get
