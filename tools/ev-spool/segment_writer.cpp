#include "tools/ev-spool/segment_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "tools/ev-spool/frame.hpp"

namespace runnel::ev_spool {
namespace {

// Space is freed one segment at a time, so a segment is a fraction of what the spool can hold.
uint64_t compute_segment_size_limit(const SpoolDirectory& directory, uint64_t max_size) {
  std::error_code error;
  const uint64_t free_size = std::filesystem::space(directory.get_path(), error).available;
  const uint64_t capacity = error ? max_size : free_size + directory.measure_total_size();
  return std::clamp<uint64_t>(std::min(max_size, capacity) / 8, 64 * kibibyte, 64 * mebibyte);
}

void write_segment_header(const File& segment, uint64_t synced_size) {
  Buffer header;
  append_segment_header(synced_size, header);
  segment.seek_to_offset(0);
  segment.write_bytes(header.get_view());
}

}  // namespace

SegmentWriter::SegmentWriter(SpoolDirectory& directory, uint64_t max_size)
    : directory_(directory),
      max_size_(max_size),
      segment_size_limit_(compute_segment_size_limit(directory, max_size)),
      stream_id_(generate_random_number()),
      own_flags_(directory.get_path()),
      segment_id_{0, stream_id_} {
  own_flags_.set_flag(ProcessFlag::writer_running, stream_id_, true);
}

uint64_t SegmentWriter::get_incoming_position(StreamId stream) const {
  return std::max(get_position(incoming_positions_, stream),
                  directory_.get_state().get_incoming_position(stream));
}

void SegmentWriter::store_frames(FrameQueue& queue) {
  if (queue.get_bytes().empty()) return;
  if (segment_ && !is_segment_intact()) close_segment();
  if (!segment_) create_segment();
  if (!is_segment_listed_) save_checkpoint();
  const uint64_t offset = segment_entry_.size;
  try {
    segment_.seek_to_offset(offset);
    segment_.write_bytes(queue.get_bytes());
  } catch (const SystemError&) {
    const uint64_t file_size = std::max<uint64_t>(segment_.get_status().st_size, offset);
    const size_t size = queue.get_whole_frames_size(file_size - offset);
    std::error_code ignored_error;  // the next call finds the segment not intact
    std::filesystem::resize_file(segment_.get_name(), offset + size, ignored_error);
    if (size > 0) commit_frames(queue, size);
    throw;
  }
  commit_frames(queue, queue.get_bytes().size());
}

// Syncs the first `size` bytes of `queue`, which are written, and publishes them to the reader.
void SegmentWriter::commit_frames(FrameQueue& queue, size_t size) {
  try {
    segment_.sync_to_disk();
  } catch (const SystemError&) {
    std::error_code ignored_error;
    std::filesystem::resize_file(segment_.get_name(), segment_entry_.size, ignored_error);
    throw;
  }
  const FrameQueue::FrameSummary frames = queue.remove_frames(size);
  segment_entry_.size += frames.size;
  segment_entry_.record_count += frames.record_count;
  for (const auto& [stream, position] : frames.positions) incoming_positions_[stream] = position;
  has_changes_ = true;
  try {
    write_segment_header(segment_, segment_entry_.size);
  } catch (const DiskFullError& error) {  // copy-on-write; the next checkpoint publishes the size
    log::debug("{}", error.what());
  }
  if (segment_entry_.size >= segment_size_limit_) close_segment();
}

void SegmentWriter::create_segment() {
  if (!is_segment_listed_) save_checkpoint();  // closes the previous segment
  segment_size_limit_ = compute_segment_size_limit(directory_, max_size_);
  const SegmentId id{std::max(segment_id_.number, directory_.get_state().last_segment_number) + 1,
                     stream_id_};
  File segment(directory_.get_segment_path(id), O_WRONLY | O_CREAT | O_EXCL, 0600);
  try {
    write_segment_header(segment, segment_header_size);
    segment.sync_to_disk();
  } catch (const SystemError&) {
    std::filesystem::remove(segment.get_name());
    throw;
  }
  segment_ = std::move(segment);
  segment_id_ = id;
  segment_entry_ = {.size = segment_header_size};
  is_segment_listed_ = false;
  has_changes_ = true;
}

void SegmentWriter::close_segment() {
  segment_ = File();
  segment_entry_.status = SegmentStatus::closed;
  is_segment_listed_ = false;
  has_changes_ = true;
}

bool SegmentWriter::is_segment_intact() const {
  struct stat status{};
  return ::stat(segment_.get_name().c_str(), &status) == 0 &&
         status.st_ino == segment_.get_status().st_ino &&
         std::cmp_equal(status.st_size, segment_entry_.size);
}

void SegmentWriter::set_paused(bool is_paused) const {
  own_flags_.set_flag(ProcessFlag::writer_paused, stream_id_, is_paused);
}

void SegmentWriter::close_segment_if_due() {
  if (segment_) {
    const auto& segments = directory_.get_state().segments;
    const auto listed = segments.find(segment_id_);
    const bool is_fully_acked = listed != segments.end() && segment_entry_.record_count > 0 &&
                                listed->second.acked_offset >= segment_entry_.size;
    if (!is_segment_intact() || (is_fully_acked && directory_.get_flags().is_set_for_any_stream(
                                                       ProcessFlag::writer_paused))) {
      close_segment();
    }
  }
  if (!is_segment_listed_) save_checkpoint();
}

void SegmentWriter::retire_incoming_streams(const std::vector<StreamId>& streams) {
  retired_streams_.insert(retired_streams_.end(), streams.begin(), streams.end());
  has_changes_ |= !streams.empty();
}

void SegmentWriter::add_upstream_sources(const std::set<uint64_t>& source_ids) {
  for (const uint64_t id : source_ids) has_changes_ |= upstream_sources_.insert(id).second;
}

void SegmentWriter::finish_stream(bool is_input_complete) {
  if (segment_) close_segment();
  // A run that fails before its first record, such as a mistyped command, has nothing to resume.
  const bool is_unused = segment_id_.number == 0 && !has_predecessor_;
  phase_ = is_input_complete || is_unused ? Phase::complete : Phase::interrupted;
  has_changes_ = true;
}

void SegmentWriter::save_checkpoint() {
  if (!has_changes_) return;
  directory_.update_state([this](SpoolState& state) { apply_changes(state); });
  has_changes_ = false;
  is_segment_listed_ = true;
  incoming_positions_.clear();
  retired_streams_.clear();
}

// A new writer counts as the restart of one that was interrupted.
void SegmentWriter::update_writer_entry(SpoolState& state, int64_t now_seconds) {
  if (state.writers.try_emplace(stream_id_, 0).second) {
    const auto predecessor =
        std::ranges::find_if(state.writers, [](const auto& writer) { return writer.second != 0; });
    has_predecessor_ = predecessor != state.writers.end();
    if (has_predecessor_) state.writers.erase(predecessor);
  }
  if (phase_ == Phase::interrupted) state.writers[stream_id_] = now_seconds;
  if (phase_ == Phase::complete) state.writers.erase(stream_id_);
}

void SegmentWriter::apply_changes(SpoolState& state) {
  const int64_t now_seconds = std::time(nullptr);
  update_writer_entry(state, now_seconds);
  if (segment_) state.add_segment(segment_id_);
  // The reader may already have delivered a segment that an earlier, failed attempt closed.
  if (const auto listed = state.segments.find(segment_id_);
      listed != state.segments.end() && listed->second.status == SegmentStatus::open) {
    SegmentEntry& entry = listed->second;
    entry.status = segment_entry_.status;
    entry.size = segment_entry_.size;
    entry.record_count = segment_entry_.record_count;
  }
  state.merge_incoming_positions(incoming_positions_, now_seconds);
  for (const StreamId stream : retired_streams_) state.incoming_streams.erase(stream);
  for (const uint64_t id : upstream_sources_) state.upstream_sources[id] = now_seconds;
}

}  // namespace runnel::ev_spool
