#include "common/relay/derived_streams.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/checksum.hpp"

namespace runnel::relay {
namespace {

constexpr int item_bit_count = 16;
constexpr int window_shift = 63 - item_bit_count;

uint64_t compute_item_position(uint64_t position, uint64_t item_number) {
  return position % (uint64_t{1} << window_shift) << item_bit_count | item_number;
}

}  // namespace

StreamId derive_stream_id(uint64_t target_id, StreamId incoming_id) {
  return std::max<StreamId>(compute_checksum(fmt::format("{:016x}", incoming_id), target_id), 1);
}

void PositionSamples::add_position(uint64_t position) {
  if (++skipped_count_ < interval_) return;
  skipped_count_ = 0;
  positions_.push_back(position);
  if (positions_.size() < max_size) return;
  for (size_t index = 0; index < max_size / 2; ++index)
    positions_[index] = positions_[2 * index + 1];
  positions_.resize(max_size / 2);
  interval_ *= 2;
}

uint64_t PositionSamples::take_positions_below(uint64_t limit) {
  uint64_t position = 0;
  for (; !positions_.empty() && positions_.front() < limit; positions_.pop_front())
    position = positions_.front();
  if (positions_.size() < max_size / 4) interval_ = 1;
  return position;
}

DerivedStreams::Stream& DerivedStreams::select_stream(StreamId incoming_id, uint64_t position) {
  latest_window_ = has_items_ ? position >> window_shift : 0;
  const Key key(incoming_id, latest_window_);
  if (cached_stream_ != nullptr && cached_stream_->key == key) return *cached_stream_;
  const auto [entry, is_new] = streams_.try_emplace(key);
  cached_stream_ = &entry->second;
  if (is_new) {
    *cached_stream_ = {key, derive_stream_id(target_id_ + latest_window_, incoming_id)};
    streams_by_derived_id_[cached_stream_->derived_id] = cached_stream_;
  }
  return *cached_stream_;
}

DerivedStreams::DerivedPosition DerivedStreams::derive_position(StreamId incoming_id,
                                                                uint64_t position,
                                                                size_t item_index) {
  Stream& stream = select_stream(incoming_id, position);
  if (has_items_ && position != stream.last_written)
    stream.unacked_positions.add_position(position);
  stream.last_written = position;
  stream.last_derived = has_items_ ? compute_item_position(position, item_index + 1) : position;
  return {stream.derived_id, stream.last_derived};
}

void DerivedStreams::add_fragment_limit(StreamId incoming_id, uint64_t position) {
  select_stream(incoming_id, position).fragment_position = position;
}

void DerivedStreams::remove_fragment_limits() {
  for (auto& [key, stream] : streams_) stream.fragment_position = 0;
}

void DerivedStreams::record_acks(const Positions& acks) {
  for (const auto& [derived_id, position] : acks) {
    Stream& stream = *streams_by_derived_id_.at(derived_id);
    if (!has_items_) {
      stream.last_acked = position;
    } else if (position == stream.last_derived) {
      stream.last_acked = stream.last_written;
      stream.unacked_positions = {};
    } else {
      const uint64_t limit = stream.key.second << window_shift | position >> item_bit_count;
      stream.last_acked =
          std::max(stream.last_acked, stream.unacked_positions.take_positions_below(limit));
    }
  }
}

std::optional<uint64_t> DerivedStreams::get_ack_limit(StreamId incoming_id) const {
  for (auto entry = streams_.lower_bound({incoming_id, 0});
       entry != streams_.end() && entry->first.first == incoming_id; ++entry) {
    const Stream& stream = entry->second;
    if (stream.last_acked < std::max(stream.last_written, stream.fragment_position))
      return stream.last_acked;
  }
  return std::nullopt;
}

std::vector<StreamId> DerivedStreams::retire_stream(StreamId incoming_id) {
  std::vector<StreamId> derived_ids;
  for (auto entry = streams_.lower_bound({incoming_id, 0});
       entry != streams_.end() && entry->first.first == incoming_id;
       entry = streams_.erase(entry)) {
    derived_ids.push_back(entry->second.derived_id);
    streams_by_derived_id_.erase(derived_ids.back());
  }
  // The stream may be of an earlier run.
  if (derived_ids.empty()) derived_ids.push_back(derive_stream_id(target_id_, incoming_id));
  cached_stream_ = nullptr;
  return derived_ids;
}

// The positions of all Kafka partitions follow the clock, so those of other group members are
// usually in the same window. With a wrong guess, a sink finds no event time for the stream, and
// only completes its directories later.
uint64_t DerivedStreams::guess_window(StreamId incoming_id) const {
  const auto next = streams_.upper_bound({incoming_id, UINT64_MAX});
  const bool is_known = next != streams_.begin() && std::prev(next)->first.first == incoming_id;
  return is_known ? std::prev(next)->first.second : latest_window_;
}

BacklogReport DerivedStreams::translate_report(BacklogReport report) const {
  for (BacklogReport::StreamBacklog& backlog : report.lagging_streams) {
    if (backlog.stream == 0) continue;
    uint64_t window = 0;
    if (has_items_ && backlog.acked_position > INT64_MAX) {  // Kafka offsets, and not positions
      window = guess_window(backlog.stream);
    } else if (has_items_) {
      window = backlog.acked_position >> window_shift;
      backlog.acked_position = compute_item_position(backlog.acked_position, max_item_count);
      backlog.end_position = backlog.end_position >> window_shift == window
                                 ? compute_item_position(backlog.end_position, max_item_count)
                                 : BacklogReport::unknown_end;
    }
    backlog.stream = derive_stream_id(target_id_ + window, backlog.stream);
  }
  return report;
}

}  // namespace runnel::relay
