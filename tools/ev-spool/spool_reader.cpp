#include "tools/ev-spool/spool_reader.hpp"

#include <algorithm>
#include <set>

#include "common/record/compact_parser.hpp"

namespace runnel::ev_spool {
namespace {

constexpr Duration read_retry_delay{1000};

}  // namespace

SpoolReader::SpoolReader(StageContext& context, SpoolDirectory& directory)
    : context_(context), directory_(directory), read_watch_(context.stalls) {
  poll_segments();
}

bool SpoolReader::poll_segments() {
  directory_.refresh_state();
  const auto& entries = directory_.get_state().segments;
  for (const auto& [id, entry] : entries) {
    if (entry.status != SegmentStatus::delivered) {
      segments_.try_emplace(id, directory_, context_.data_loss, id, entry);
    }
  }
  bool has_new_bytes = false;
  for (auto& [id, segment] : segments_) {
    const auto listed = entries.find(id);
    const uint64_t previous_size = segment.get_synced_size();
    segment.update_entry(listed != entries.end() ? &listed->second : nullptr);
    try {
      segment.poll_synced_size();
    } catch (const SystemError&) {  // the state has the size within a second; reading reports it
      segment.close_file();
    }
    has_new_bytes |= segment.get_synced_size() > previous_size;
  }
  return has_new_bytes;
}

bool SpoolReader::read_next_frame() {
  std::set<StreamId> blocked_streams;
  for (auto& [id, segment] : segments_) {
    if (!segment.has_unread_bytes() || blocked_streams.contains(id.stream)) continue;
    const auto failure = failures_.find(id.stream);
    std::optional<Frame> frame;
    try {
      if (failure == failures_.end() || Clock::now() >= failure->second.retry_time) {
        frame = segment.read_next_frame(buffer_);
        if (failures_.erase(id.stream) > 0 && failures_.empty()) read_watch_.end_wait();
      }
    } catch (const SystemError& error) {
      segment.close_file();
      record_failure(id.stream, error);
    }
    if (frame) {
      const uint64_t offset = std::max(frame->records_offset, segment.get_acked_offset());
      lines_ = frame->records.substr(offset - frame->records_offset);
      lines_offset_ = offset;
      segment_ = &segment;
      segment_id_ = id;
      return true;
    }
    if (segment.has_unread_bytes()) blocked_streams.insert(id.stream);
  }
  return false;
}

void SpoolReader::record_failure(StreamId stream, const SystemError& error) {
  const std::string message = fmt::format(
      "{}; repair the file, or move it out of the spool to skip its records", error.what());
  failures_[stream] = {message, Clock::now() + read_retry_delay};
  read_watch_.begin_wait("a readable segment: " + message);
}

void SpoolReader::throw_if_unreadable() const {
  if (!failures_.empty()) throw FatalError("{}", failures_.begin()->second.message);
}

Record* SpoolReader::read_next_record() {
  while (!lines_.empty() || read_next_frame()) {
    const size_t size = std::min(lines_.find('\n'), lines_.size() - 1);
    Record* const record = parse_line(lines_.substr(0, size));
    lines_.remove_prefix(size + 1);
    lines_offset_ += size + 1;
    if (lines_.empty()) segment_->mark_frame_consumed();
    if (record != nullptr) {
      segment_->mark_emitted(lines_offset_);
      return record;
    }
    segment_->quarantine_line(lines_offset_ - size - 1, lines_offset_);
  }
  return nullptr;
}

Record* SpoolReader::parse_line(std::string_view line) {
  const bool is_valid = CompactParser::parse_record(line, record_) ||
                        general_parser_.parse_record(line, record_).empty();
  return is_valid ? &record_ : nullptr;
}

void SpoolReader::apply_acks(const Positions& acks) {
  if (acks.empty()) return;
  for (auto& [id, segment] : segments_) {
    segment.acknowledge_position(runnel::get_position(acks, id.stream));
  }
}

bool SpoolReader::save_checkpoint() {
  const auto& entries = directory_.get_state().segments;
  const bool has_changes = std::ranges::any_of(segments_, [&](const auto& item) {
    const auto listed = entries.find(item.first);
    return item.second.is_delivered() ||
           (listed != entries.end() &&
            item.second.get_acked_offset() > listed->second.acked_offset);
  });
  if (!has_changes) return false;
  directory_.update_state([this](SpoolState& state) {
    for (auto& [id, entry] : state.segments) {
      const auto found = segments_.find(id);
      if (found == segments_.end()) continue;
      entry.acked_offset = found->second.get_acked_offset();
      if (found->second.is_delivered()) entry.status = SegmentStatus::delivered;
    }
  });
  std::erase_if(segments_, [](const auto& item) { return item.second.is_delivered(); });
  return true;
}

std::map<StreamId, SpoolReader::StreamProgress> SpoolReader::get_stream_progress() const {
  std::map<StreamId, StreamProgress> streams;
  for (const auto& [id, segment] : segments_) {
    const auto [found, is_first] = streams.try_emplace(id.stream);
    StreamProgress& progress = found->second;
    const uint64_t emitted_offset = segment.get_emitted_offset();
    const uint64_t acked_offset = std::min(segment.get_acked_offset(), emitted_offset);
    if (is_first || acked_offset > segment_header_size) {
      progress.acked_position = id.make_position(acked_offset);
    }
    if (emitted_offset > 0) progress.emitted_position = id.make_position(emitted_offset);
    progress.synced_position = id.make_position(segment.get_synced_size());
    progress.has_unread_records |=
        segment.has_unread_bytes() || (!lines_.empty() && id == segment_id_);
  }
  return streams;
}

uint64_t SpoolReader::get_unacked_size() const {
  uint64_t size = 0;
  for (const auto& [id, segment] : segments_) size += segment.get_unacked_size();
  return size;
}

std::optional<uint64_t> SpoolReader::count_unacked_records(Clock::time_point deadline) const {
  uint64_t record_count = 0;
  for (const auto& [id, segment] : segments_) {
    if (Clock::now() >= deadline || failures_.contains(id.stream)) return std::nullopt;
    record_count += segment.count_unacked_records();
  }
  return record_count;
}

}  // namespace runnel::ev_spool
