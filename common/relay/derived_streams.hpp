// Maps the incoming streams of a relay to those of one of its branches, and the acks back. It does
// no I/O. Sinks store the derived ids and positions, so their computation must never change.
//
// Without items, a derived stream has the positions of the incoming one. With items, one incoming
// record becomes several. The low 16 bits of a position then number the item, and the 47 bits above
// them are the low bits of the incoming position. Its other bits, the *window*, are hashed into the
// derived id. A replay therefore gives each item the same stream and position again.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "common/delivery/backlog_report.hpp"

namespace runnel::relay {

// Returns the id, never 0, under which the target `target_id` forwards the stream `incoming_id`.
StreamId derive_stream_id(uint64_t target_id, StreamId incoming_id);

// An evenly spaced subset of increasing positions, in bounded memory.
class PositionSamples {
 public:
  static constexpr size_t max_size = 4096;

  void add_position(uint64_t position);
  // Removes the positions below `limit`, and returns the highest of them, or 0 if there is none.
  uint64_t take_positions_below(uint64_t limit);

 private:
  std::deque<uint64_t> positions_;
  uint64_t interval_ = 1;
  uint64_t skipped_count_ = 0;
};

class DerivedStreams {
 public:
  static constexpr size_t max_item_count = 0xFFFF;

  struct DerivedPosition {
    StreamId stream;
    uint64_t position;
  };

  DerivedStreams(uint64_t target_id, bool has_items)
      : target_id_(target_id), has_items_(has_items) {}

  // Records that the item `item_index` of the record at `position` is written. All items of one
  // record must be written before the next call of record_acks().
  DerivedPosition derive_position(StreamId incoming_id, uint64_t position, size_t item_index = 0);

  // Limits the acks as if the record at `position` had been written, until
  // remove_fragment_limits().
  void add_fragment_limit(StreamId incoming_id, uint64_t position);
  void remove_fragment_limits();

  // `acks` is keyed by derived stream id.
  void record_acks(const Positions& acks);
  // Returns the highest position of `incoming_id` that the relay may acknowledge, or nullopt if
  // that stream has no unacknowledged records.
  std::optional<uint64_t> get_ack_limit(StreamId incoming_id) const;

  // Returns the derived ids of `incoming_id`, all of which must be acknowledged.
  std::vector<StreamId> retire_stream(StreamId incoming_id);

  BacklogReport translate_report(BacklogReport report) const;

 private:
  using Key = std::pair<StreamId, uint64_t>;  // the incoming id and the window

  // Its positions are incoming ones, except for `last_derived`.
  struct Stream {
    Key key;
    StreamId derived_id;
    uint64_t last_derived = 0;
    uint64_t last_written = 0;
    uint64_t last_acked = 0;
    uint64_t fragment_position = 0;  // covers records without cursors that may not be durable yet
    // For an ack that ends among the items of a record: a source accepts only a record's position.
    PositionSamples unacked_positions;
  };

  Stream& select_stream(StreamId incoming_id, uint64_t position);
  uint64_t guess_window(StreamId incoming_id) const;

  uint64_t target_id_;
  bool has_items_;
  std::map<Key, Stream> streams_;
  std::map<StreamId, Stream*> streams_by_derived_id_;
  Stream* cached_stream_ = nullptr;
  uint64_t latest_window_ = 0;
};

}  // namespace runnel::relay
