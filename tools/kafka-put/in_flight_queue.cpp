#include "tools/kafka-put/in_flight_queue.hpp"

#include <algorithm>

namespace runnel::kafka_put {
namespace {

// One pending entry retains its whole chunk.
constexpr size_t chunk_size = 64 * kibibyte;
constexpr size_t max_entries_per_chunk = 256;
constexpr size_t prefetch_distance = 2 * kibibyte;

void merge_position(StreamPosition position, std::vector<StreamPosition>& last_positions) {
  if (position.stream == nullptr) return;
  const auto found = std::ranges::find(last_positions, position.stream, &StreamPosition::stream);
  (found == last_positions.end() ? last_positions.emplace_back() : *found) = position;
}

}  // namespace

InFlightQueue::Chunk& InFlightQueue::reserve_chunk(size_t size) {
  if (!chunks_.empty()) {
    Chunk& last = chunks_.back();
    // A chunk with later positions is closed, since a new entry would be acknowledged before them.
    if (last.later_positions.empty() && last.bytes.get_capacity() - last.bytes.size() >= size &&
        last.entries.size() < last.entries.capacity()) {
      return last;
    }
  }
  const bool is_oversized = size > chunk_size;
  if (is_oversized || free_chunks_.empty()) {
    chunks_.emplace_back().bytes.reserve_bytes(std::max(size, chunk_size));
    chunks_.back().entries.reserve(is_oversized ? 1 : max_entries_per_chunk);
  } else {
    chunks_.splice(chunks_.end(), free_chunks_, free_chunks_.begin());
  }
  allocated_bytes_ += chunks_.back().get_allocated_bytes();
  return chunks_.back();
}

void InFlightQueue::free_chunk(std::list<Chunk>::iterator chunk) {
  allocated_bytes_ -= chunk->get_allocated_bytes();
  if (chunk->bytes.get_capacity() != chunk_size) {
    chunks_.erase(chunk);
    return;
  }
  chunk->bytes.clear();
  chunk->entries.clear();
  chunk->later_positions.clear();
  chunk->released_count = 0;
  free_chunks_.splice(free_chunks_.begin(), chunks_, chunk);
}

void InFlightQueue::free_completed_chunks() {
  for (auto previous = chunks_.begin(); std::next(previous) != chunks_.end();) {
    const auto chunk = std::next(previous);
    if (chunk->pending_count > 0) {
      previous = chunk;
      continue;
    }
    for (const Entry& entry : chunk->entries)
      merge_position(entry.position, previous->later_positions);
    for (const StreamPosition position : chunk->later_positions)
      merge_position(position, previous->later_positions);
    free_chunk(chunk);
  }
}

Entry& InFlightQueue::add_record(Record& record) {
  const bool is_tombstone = record.is_tombstone();
  const std::string_view body = record.get_body();
  record.set_tombstone();
  metadata_line_.clear();
  record.write_json(metadata_line_);

  Chunk& chunk = reserve_chunk(metadata_line_.size() + body.size());
  Buffer& bytes = chunk.bytes;
  const size_t start = bytes.size();
  bytes.append_bytes(metadata_line_.get_view());
  bytes.append_bytes(body);
  // Prefetch for writing. A librdkafka thread was the last to read these cache lines, so the next
  // lock in librdkafka would stall until the stores to them complete.
  for (size_t offset = start;
       offset < bytes.size() && offset + prefetch_distance < bytes.get_capacity(); offset += 64) {
    __builtin_prefetch(bytes.get_view().data() + offset + prefetch_distance, 1);
  }
  Entry& entry = chunk.entries.emplace_back(
      Entry{.sequence_number = next_sequence_number_++,
            .metadata_line = bytes.get_view().substr(start, metadata_line_.size()),
            .chunk = &chunk});
  if (!is_tombstone) {
    entry.body = bytes.get_view().substr(start + metadata_line_.size());
    record.set_body(entry.body);
  }
  ++chunk.pending_count;
  ++pending_count_;
  pending_bytes_ += entry.get_size();
  return entry;
}

uint64_t InFlightQueue::get_first_sequence_number() const {
  if (chunks_.empty()) return next_sequence_number_;
  return chunks_.front().entries.front().sequence_number + chunks_.front().released_count;
}

Record& InFlightQueue::restore_record(const Entry& entry) {
  parser_.parse_record(entry.metadata_line, restored_record_);
  if (entry.body.data() != nullptr) restored_record_.set_body(entry.body);
  return restored_record_;
}

}  // namespace runnel::kafka_put
