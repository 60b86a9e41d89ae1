// TailedFile::read_block() and its steps.
#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/units.hpp"
#include "tools/dir-tail/reading/tailed_file.hpp"

namespace runnel::dir_tail {
namespace {

constexpr size_t block_size = 128 * kibibyte;
constexpr size_t max_cached_size = 32 * kibibyte;
constexpr std::string_view nul_run("\0\0\0\0", 4);
constexpr uint64_t max_unflushed_size = 8 * mebibyte;  // how far from the end such a run may be

}  // namespace

// Returns the stream in which an earlier run may have emitted the bytes at offset_, if they are
// still the same.
std::optional<TailedFile::Replay> TailedFile::find_replay() {
  const auto found = checkpoint_.find_range(offset_);
  if (!found) return std::nullopt;
  const auto& [range, end] = *found;
  if (range == verified_range_ || range.matches_file(*file_)) {
    verified_range_ = range;
    return Replay{range.stream, end};
  }
  if (!is_intact()) return std::nullopt;  // the range may still match a copy
  if (!has_counted_loss_) lost_size_ += checkpoint_.ranges.back().end - offset_;
  const bool has_final_cut = checkpoint_.cuts.contains(size_);
  checkpoint_.discard_ranges_after(offset_);
  if (has_final_cut) checkpoint_.cuts.insert(size_);
  has_unsaved_change_ = true;
  return std::nullopt;
}

// Returns the offset after the last of `events`. A replay ends at the last boundary within its
// range. If there is none, because the options have changed, it is reset.
uint64_t TailedFile::limit_to_replay(std::optional<Replay>& replay,
                                     std::vector<Event>& events) const {
  if (events.empty()) return offset_;
  if (replay) {
    const auto last = std::ranges::find_if(std::views::reverse(events), [&](const Event& event) {
      return event.ends_at_boundary && offset_ + event.end <= replay->end;
    });
    if (last == events.rend()) replay.reset();
    if (replay) events.erase(last.base(), events.end());
  }
  return offset_ + events.back().end;
}

// Marks the `events` of a corrupt archive that its checksums have not verified. Returns the offset
// of the last boundary before them, or 0 if no event ends at one.
uint64_t TailedFile::mark_untrusted_events(std::vector<Event>& events,
                                           bool has_unterminated_line) const {
  const uint64_t trusted_size =
      std::min(get_archive()->get_trusted_size(), has_unterminated_line ? size_ - 1 : size_);
  uint64_t trusted_end = 0;
  for (Event& event : events) {
    if (offset_ + event.end <= trusted_size) {
      if (event.ends_at_boundary) trusted_end = offset_ + event.end;
    } else if (event.mark.empty()) {
      event.mark = "the line may be wrong, because its compressed file is corrupt";
    }
  }
  return trusted_end;
}

// Returns `bytes`, which start at offset_, up to a run of NULs that may yet become text.
std::string_view TailedFile::withhold_nul_bytes(std::string_view bytes) {
  const size_t accepted_size = accepted_nul_end_ - std::min(accepted_nul_end_, offset_);
  const size_t index = size_ - offset_ > max_unflushed_size ? std::string_view::npos
                                                            : bytes.find(nul_run, accepted_size);
  nul_deadline_ = index == std::string_view::npos ? never
                  : nul_deadline_ == never        ? Clock::time_point()
                                                  : nul_deadline_;
  return bytes.substr(0, index);
}

bool TailedFile::read_block(const ReadOptions& options, EventBlock& block) {
  has_work_ = false;
  block.events.clear();
  block.range.reset();
  block.cut.reset();
  ArchiveFile* const archive = get_archive();
  if (archive == nullptr) return read_events(options, block);
  if (!archive->is_measured()) {
    archive->run_measure_step();
    has_unsaved_change_ |= archive->is_measured();
    if (!verify_file(archive->get_info())) return false;
    prepare_archive(*archive);
    return true;
  }
  const bool is_valid = read_events(options, block);
  if (!has_work_ && !block.events.empty()) archive->release_memory();
  return is_valid;
}

// A longer read is not cached, because it leaves more time for a truncation, and gains little.
CachedRange TailedFile::cache_recent_bytes(Buffer& storage) const {
  const uint64_t begin = offset_ - std::min(offset_, Fingerprint::recent_size);
  const bool is_short = get_archive() == nullptr && size_ <= offset_ + max_cached_size;
  return {*file_, begin, is_short ? size_ : begin, storage};
}

bool TailedFile::read_events(const ReadOptions& options, EventBlock& block) {
  std::optional<Replay> replay = find_replay();
  const CachedRange reader = cache_recent_bytes(block.cache);
  if (get_archive() == nullptr) extend_head(reader, size_);
  if (offset_ >= size_) return is_intact(reader, *file_);

  const LineFormat format = options.decoder.get_line_format().adapt_to_input(prefix_);
  const auto cut = checkpoint_.cuts.upper_bound(offset_);
  const uint64_t read_end = std::min({size_, offset_ + std::max(read_size_, block_size),
                                      cut == checkpoint_.cuts.end() ? size_ : *cut});
  // The character before offset_ shows whether the read starts inside a line that was fragmented.
  const bool starts_file = offset_ == checkpoint_.fingerprint.head.offset;
  const size_t lookbehind_size = starts_file || checkpoint_.cuts.contains(offset_)
                                     ? 0
                                     : std::min<uint64_t>(offset_, format.get_unit_size());
  const size_t expected_size = read_end - offset_ + lookbehind_size;
  std::string_view bytes =
      reader.read_range(offset_ - lookbehind_size, expected_size, block.buffer);
  if (bytes.size() != expected_size) return discard_block(block);
  const bool starts_inside_line =
      lookbehind_size > 0 &&
      !format.ends_with_character(bytes.substr(0, lookbehind_size), format.delimiter);
  bytes.remove_prefix(lookbehind_size);
  const bool is_archive = get_archive() != nullptr;
  if (options.awaits_nul_bytes && !is_archive) bytes = withhold_nul_bytes(bytes);
  const uint64_t end = offset_ + bytes.size();

  const EventDecoder::Remainder remainder = options.decoder.decode_events(
      {bytes, format, starts_file, starts_inside_line, checkpoint_.cuts.contains(end)},
      block.events);
  const uint64_t events_end = limit_to_replay(replay, block.events);
  uint64_t trusted_end = events_end;
  // The checksum of its range has verified a replay.
  if (is_archive && get_archive()->is_corrupt() && !replay) {
    trusted_end = mark_untrusted_events(
        block.events, end == size_ && !format.ends_with_character(bytes, format.delimiter));
  }
  using enum Fingerprint::AnchorUpdate;
  Fingerprint fingerprint = checkpoint_.fingerprint;
  const auto anchor_update = end == size_ ? always : periodic;
  // The head is read anew, which detects a truncation during the read of the cached range.
  if (!fingerprint.advance_tail(reader, trusted_end, is_archive ? disabled : anchor_update) ||
      !is_intact(reader, *file_)) {
    return discard_block(block);
  }
  checkpoint_.fingerprint = fingerprint;
  record_size(size_, modification_time_);

  const uint64_t consumed_size = events_end - offset_;
  lines_end_ = offset_ + remainder.lines_end;
  has_partial_line_ = remainder.has_partial_line;
  read_size_ = consumed_size == 0 ? 2 * bytes.size() : 0;  // doubles until it has a whole event
  has_work_ = (end == read_end && end < size_) || (replay && consumed_size > 0);
  block.stream = replay ? replay->stream : stream_;
  if (consumed_size > 0) {
    record_block(bytes.substr(0, consumed_size), trusted_end, replay.has_value(),
                 options.expects_acks, block);
  }
  return true;
}

// Returns false. The next prepare_read() detects a change.
bool TailedFile::discard_block(EventBlock& block) {
  block.events.clear();
  modification_time_ = {};
  lines_end_ = 0;
  return false;
}

// Advances offset_ over `bytes`, which contain the events of `block`. Its range omits the bytes
// after `trusted_end`, and may therefore be empty.
void TailedFile::record_block(std::string_view bytes, uint64_t trusted_end, bool is_replay,
                              bool expects_acks, EventBlock& block) {
  block.base = std::exchange(offset_, offset_ + bytes.size());
  std::vector<Event>& events = block.events;
  if (events.front().mark.empty()) events.front().mark = continued_mark_;
  continued_mark_ = events.back().is_continued ? events.back().mark : "";
  if (expects_acks) record_event_groups(block);
  std::erase_if(events, [](const Event& event) { return event.text.empty(); });
  if (!expects_acks) return checkpoint_.advance_acked_position(offset_);
  if (offset_ <= trusted_end && checkpoint_.cuts.contains(offset_)) block.cut = offset_;
  if (!is_replay) {
    const std::vector<EmittedRange>& ranges = checkpoint_.ranges;
    const bool can_extend = !ranges.empty() && ranges.back().stream == stream_ &&
                            ranges.back().end == block.base &&
                            block.base - ranges.back().begin < EmittedRange::max_size;
    block.range = can_extend ? ranges.back() : EmittedRange{stream_, block.base, block.base};
    block.range->append_bytes(bytes.substr(0, std::max(trusted_end, block.base) - block.base));
    checkpoint_.add_range(*block.range);
  }
  acks_.add_block(block.stream, block.events.empty() ? 0 : block.base + block.events.back().end,
                  offset_);
  if (block.events.empty()) {  // empty lines get no ack
    apply_acks({});
    has_unsaved_change_ = true;
  }
}

void TailedFile::record_event_groups(const EventBlock& block) {
  size_t boundary = 0;
  bool is_in_group = false;
  for (const Event& event : block.events) {
    if (is_in_group && event.ends_at_boundary)
      acks_.add_event_group(block.base + boundary, block.base + event.end);
    is_in_group = !event.ends_at_boundary;
    if (!is_in_group) boundary = event.end;
  }
}

}  // namespace runnel::dir_tail
