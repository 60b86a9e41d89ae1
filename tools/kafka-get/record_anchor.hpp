// An anchor is the checksum of the record at one offset. Kafka only appends to a log or truncates
// it, so a log that still has an anchor's record also has the same records before it.
#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <vector>

namespace runnel::kafka_get {

inline constexpr size_t max_anchor_count = 32;

struct RecordAnchor {
  int64_t offset = 0;
  uint32_t checksum = 0;      // of the timestamp, key, value and headers; part of a stored format
  int32_t leader_epoch = -1;  // -1 if unknown, as with librdkafka before 2.1

  static RecordAnchor from_message(const rd_kafka_message_t& message);

  bool is_same_record(const RecordAnchor& other) const {
    return offset == other.offset && checksum == other.checksum &&
           (leader_epoch < 0 || other.leader_epoch < 0 || leader_epoch == other.leader_epoch);
  }
  bool operator==(const RecordAnchor&) const = default;
};

// Reduces `anchors`, which are sorted by offset, to `max_anchor_count`. It keeps the oldest and the
// newest, and makes each gap proportional to its distance from the newest. The records that are
// repeated after a truncation are thus proportional to those that were truncated.
void thin_anchors(std::vector<RecordAnchor>& anchors);

}  // namespace runnel::kafka_get
