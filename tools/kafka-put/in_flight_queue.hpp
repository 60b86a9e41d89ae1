// The records that await delivery, in input order. Their count and total size are bounded.
//
// Each record is stored complete, including headers that are not sent, so that it can be sent again
// or written to the rejects file. librdkafka reads the bodies from this queue, and does not copy
// them.
//
// Acks follow the input order, so a pending entry withholds the acks of all later ones. It does not
// retain their memory, though: the records for other partitions keep flowing while it waits.
#pragma once

#include <list>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/delivery/stream_table.hpp"
#include "common/record/general_parser.hpp"

namespace runnel::kafka_put {

struct Topic;

class InFlightQueue {
  struct Chunk;

 public:
  // The address of an entry is stable while it is pending.
  struct Entry {
    uint64_t sequence_number;
    std::string_view metadata_line;  // the serialized record, with a null body
    std::string_view body;           // data() is null for a tombstone
    StreamPosition position;
    Chunk* chunk;
    Topic* topic;
    uint32_t sticky_batch;  // from StickyPartitioner::assign_batch()
    // Set by choose_partition() on any thread, so access it through std::atomic_ref.
    int32_t partition = -1;
    bool is_marked;
    bool is_completed;  // delivered or rejected; until then it is pending

    size_t get_size() const { return metadata_line.size() + body.size(); }
  };

  static constexpr size_t max_pending_count = 1U << 14;
  static constexpr size_t max_pending_bytes = 8 * mebibyte;
  static constexpr size_t max_allocated_bytes = 32 * mebibyte;

  bool has_pending_entries() const { return pending_count_ > 0; }
  uint64_t get_next_sequence_number() const { return next_sequence_number_; }
  bool is_full() const {
    return pending_count_ >= max_pending_count * get_limit_factor() ||
           pending_bytes_ >= max_pending_bytes * get_limit_factor() ||
           allocated_bytes_ >= get_allocation_limit();
  }
  // Returns whether a caller that found the queue full should wait further before it adds entries.
  bool should_drain() const {
    return is_scattered_ && !is_stalled_ &&
           (pending_count_ > max_pending_count / 4 || pending_bytes_ > max_pending_bytes / 4);
  }

  // Raises the limits on pending entries, so that stalled ones leave room for the others.
  void set_stalled(bool is_stalled) { is_stalled_ = is_stalled; }
  // For records that keys spread over many partitions. librdkafka sends a request for each
  // partition, so the queue becomes larger, and is refilled only when nearly empty. Otherwise each
  // response would make room for a few records, each of which would need a request of its own.
  void enable_scattered_mode() { is_scattered_ = true; }

  // Copies `record` to a new entry, and points the body of `record` at the copy.
  Entry& add_record(Record& record);

  void complete_entry(Entry& entry) {
    entry.is_completed = true;
    --entry.chunk->pending_count;
    --pending_count_;
    pending_bytes_ -= entry.get_size();
  }

  // Frees completed entries. Calls `acknowledge_position`, a void(StreamPosition), in input order
  // for those that no pending entry precedes.
  template <class Acknowledge>
  void release_completed_entries(Acknowledge acknowledge_position) {
    while (!chunks_.empty()) {
      Chunk& chunk = chunks_.front();
      size_t& index = chunk.released_count;
      for (; index < chunk.entries.size() && chunk.entries[index].is_completed; ++index)
        acknowledge_position(chunk.entries[index].position);
      if (index < chunk.entries.size()) break;
      for (const StreamPosition position : chunk.later_positions) acknowledge_position(position);
      free_chunk(chunks_.begin());
    }
    if (allocated_bytes_ > get_allocation_limit() / 2) free_completed_chunks();
  }

  // Returns the sequence number of the oldest entry that has not been released, or of the next one.
  uint64_t get_first_sequence_number() const;

  // Calls `visit_entry`, a void(Entry&), for each pending entry in input order.
  template <class Visitor>
  void visit_pending_entries(Visitor visit_entry) {
    for (Chunk& chunk : chunks_) {
      for (Entry& entry : chunk.entries) {
        if (!entry.is_completed) visit_entry(entry);
      }
    }
  }

  // Returns the record of `entry`, which is valid until the next call.
  Record& restore_record(const Entry& entry);

 private:
  // Neither `bytes` nor `entries` grows beyond its initial capacity.
  struct Chunk {
    Buffer bytes;
    std::vector<Entry> entries;
    size_t released_count = 0;
    size_t pending_count = 0;
    // The last position of each stream in the chunks that were freed directly after this one.
    std::vector<StreamPosition> later_positions;

    size_t get_allocated_bytes() const {
      return bytes.get_capacity() + entries.capacity() * sizeof(Entry);
    }
  };

  size_t get_limit_factor() const { return (is_scattered_ ? 3 : 1) + (is_stalled_ ? 1 : 0); }
  size_t get_allocation_limit() const { return max_allocated_bytes * (is_scattered_ ? 2 : 1); }
  Chunk& reserve_chunk(size_t size);
  void free_chunk(std::list<Chunk>::iterator chunk);
  void free_completed_chunks();

  std::list<Chunk> chunks_;
  std::list<Chunk> free_chunks_;
  uint64_t next_sequence_number_ = 0;
  size_t pending_count_ = 0;
  size_t pending_bytes_ = 0;
  size_t allocated_bytes_ = 0;
  bool is_stalled_ = false;
  bool is_scattered_ = false;
  Buffer metadata_line_;
  GeneralParser parser_;
  Record restored_record_;
};

using Entry = InFlightQueue::Entry;

}  // namespace runnel::kafka_put
