#include "tools/ev-spool/segment_reader.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::ev_spool {

SegmentReader::SegmentReader(SpoolDirectory& directory, DataLossReporter& data_loss, SegmentId id,
                             const SegmentEntry& entry)
    : directory_(directory),
      data_loss_(data_loss),
      id_(id),
      entry_(entry),
      header_size_(entry.version == 1 ? 0 : segment_header_size),
      read_offset_(header_size_),
      consumed_offset_(header_size_) {}

void SegmentReader::update_entry(const SegmentEntry* entry) {
  if (entry_.status != SegmentStatus::open) return;
  entry_.status = entry != nullptr ? entry->status : SegmentStatus::abandoned;
  if (entry == nullptr) return;
  entry_.size = std::max(entry_.size, entry->size);
  entry_.record_count = entry->record_count;
}

bool SegmentReader::open_file() {
  if (!file_) file_ = directory_.open_segment(id_, entry_.version);
  return static_cast<bool>(file_);
}

void SegmentReader::poll_synced_size() {
  if (entry_.status != SegmentStatus::open || !open_file()) return;
  entry_.size = std::max(entry_.size, read_synced_size(file_).value_or(0));
}

std::optional<Frame> SegmentReader::read_next_frame(Buffer& buffer) {
  const bool is_open = entry_.status == SegmentStatus::open;
  while (has_unread_bytes()) {
    std::optional<Frame> frame;
    if (open_file())
      frame = find_frame(file_, read_offset_, is_open ? entry_.size : UINT64_MAX, buffer);
    if (!frame) {
      const uint64_t file_size = file_ ? file_.get_status().st_size : 0;
      if (!is_open) {
        finish_segment(file_size);
      } else if (file_size >= entry_.size) {  // otherwise its writer is about to close it
        report_corrupt_range(read_offset_, entry_.size);
        consumed_offset_ = read_offset_ = entry_.size;
      }
      break;
    }
    report_corrupt_range(read_offset_, frame->offset);
    consumed_offset_ = frame->offset;
    read_offset_ = frame->end;
    if (frame->records_offset + frame->records.size() > entry_.acked_offset) return frame;
    mark_frame_consumed();
  }
  return std::nullopt;
}

// Accounts for all that follows the last valid frame.
void SegmentReader::finish_segment(uint64_t file_size) {
  const uint64_t begin = std::max(read_offset_, entry_.acked_offset);
  const bool is_size_unknown = entry_.status == SegmentStatus::abandoned && entry_.size > 0 &&
                               file_size < std::max(entry_.size, header_size_);
  if (file_size > begin && (begin >= entry_.size || entry_.version == 1) &&
      is_partial_frame(file_, read_offset_, file_size)) {
    log::warning(
        "{} at offset {} of {} were not acknowledged, because a crash interrupted their "
        "write{}",
        format_count(file_size - begin, "byte"), begin, get_path(),
        quarantine_range(begin, file_size));
  } else {
    report_corrupt_range(read_offset_, file_size);
  }
  const uint64_t missing_offset = std::max(begin, file_size);
  if ((is_size_unknown || missing_offset < entry_.size) && !is_delivered_meanwhile()) {
    DataLoss loss{.source = get_path(),
                  .cause = file_ ? fmt::format("the segment was truncated to {}",
                                               format_count(file_size, "byte"))
                                 : "the segment was deleted"};
    if (!is_size_unknown) {
      const bool is_whole = missing_offset == header_size_ && entry_.record_count > 0;
      loss.amount = is_whole ? entry_.record_count : entry_.size - missing_offset;
      loss.unit = is_whole ? "record" : "byte";
    }
    data_loss_.report_loss(loss);
  }
  consumed_offset_ = read_offset_ = std::max({read_offset_, entry_.size, file_size});
  is_finished_ = true;
  file_ = File();
}

// The process that delivers may remove a segment while this one inspects the spool.
bool SegmentReader::is_delivered_meanwhile() {
  if (directory_.get_access() != SpoolDirectory::Access::inspect) return false;
  directory_.refresh_state();
  const auto& segments = directory_.get_state().segments;
  const auto listed = segments.find(id_);
  return listed == segments.end() || listed->second.status == SegmentStatus::delivered;
}

void SegmentReader::report_corrupt_range(uint64_t begin, uint64_t end) {
  begin = std::max(begin, entry_.acked_offset);
  if (begin >= end) return;
  data_loss_.report_loss({.source = get_path(),
                          .amount = end - begin,
                          .unit = "byte",
                          .cause = fmt::format("the data at offset {} is corrupt{}", begin,
                                               quarantine_range(begin, end))});
}

void SegmentReader::quarantine_line(uint64_t begin, uint64_t end) {
  data_loss_.report_loss({.source = get_path(),
                          .amount = 1,
                          .cause = fmt::format("the line at offset {} is not a record{}", begin,
                                               quarantine_range(begin, end))});
}

// Returns the end of a message. A failure does not stop delivery, which alone frees disk space.
std::string SegmentReader::quarantine_range(uint64_t begin, uint64_t end) const {
  if (directory_.get_access() == SpoolDirectory::Access::inspect) return "";
  const auto path = directory_.get_path() / "damaged" /
                    fmt::format("{}-{:016x}-{}", id_.number, id_.stream, begin);
  try {
    create_directories_durably(path.parent_path(), 0700);
    Buffer bytes;
    replace_file_durably(path, file_.read_at_offset(begin, end - begin, bytes));
    return fmt::format("; a copy is quarantined in {}", path.string());
  } catch (const SystemError& error) {
    std::error_code ignored_error;
    std::filesystem::remove(path.string() + ".tmp", ignored_error);
    return fmt::format("; no copy is quarantined: {}", error.what());
  }
}

void SegmentReader::acknowledge_position(uint64_t position) {
  if (position <= id_.make_position(0)) return;
  entry_.acked_offset =
      std::max(entry_.acked_offset, std::min(position - id_.make_position(0), emitted_offset_));
}

uint64_t SegmentReader::get_acked_offset() const {
  return entry_.acked_offset >= emitted_offset_ ? std::max(entry_.acked_offset, consumed_offset_)
                                                : entry_.acked_offset;
}

uint64_t SegmentReader::get_unacked_size() const {
  return entry_.size - std::min(entry_.size, get_acked_offset());
}

uint64_t SegmentReader::count_unacked_records() const {
  const uint64_t acked_offset = get_acked_offset();
  if (get_unacked_size() == 0) return 0;
  if (entry_.status == SegmentStatus::closed && entry_.version != 1 &&
      acked_offset <= header_size_) {
    return entry_.record_count;
  }
  const File file = directory_.open_segment(id_, entry_.version);
  if (!file) return 0;
  uint64_t record_count = 0;
  uint64_t offset = header_size_;
  Buffer buffer;
  while (const auto frame = find_frame(file, offset, entry_.size, buffer)) {
    offset = frame->end;
    const uint64_t acked_size = acked_offset - std::min(acked_offset, frame->records_offset);
    record_count += std::ranges::count(
        frame->records.substr(std::min<uint64_t>(acked_size, frame->records.size())), '\n');
  }
  return record_count;
}

}  // namespace runnel::ev_spool
