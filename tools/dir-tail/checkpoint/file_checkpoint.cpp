#include "tools/dir-tail/checkpoint/file_checkpoint.hpp"

#include <isa-l/crc64.h>

#include <algorithm>

namespace runnel::dir_tail {

EmittedRange EmittedRange::compute_from_file(StreamId stream, const ByteSource& file,
                                             uint64_t begin, uint64_t end) {
  constexpr uint64_t read_size = 128 * kibibyte;
  EmittedRange range{stream, begin, begin};
  Buffer buffer;
  while (range.end < end) {
    const std::string_view bytes =
        file.read_range(range.end, std::min(read_size, end - range.end), buffer);
    if (bytes.empty()) break;
    range.append_bytes(bytes);
  }
  return range;
}

void EmittedRange::append_bytes(std::string_view bytes) {
  checksum = ::crc64_ecma_refl(checksum, reinterpret_cast<const unsigned char*>(bytes.data()),
                               bytes.size());
  end += bytes.size();
}

std::optional<std::pair<EmittedRange, uint64_t>> FileCheckpoint::find_range(uint64_t offset) const {
  const auto next = std::ranges::upper_bound(ranges, offset, {}, &EmittedRange::begin);
  if (next == ranges.begin()) return std::nullopt;
  const EmittedRange& range = *std::prev(next);
  if (range.end <= offset) return std::nullopt;
  return std::pair(range, next == ranges.end() ? range.end : std::min(range.end, next->begin));
}

void FileCheckpoint::add_range(const EmittedRange& range) {
  const auto replaced = std::ranges::lower_bound(ranges, range.begin, {}, &EmittedRange::begin);
  const bool is_extension = replaced != ranges.end() && replaced->stream == range.stream;
  const uint64_t previous_end = is_extension ? replaced->end : range.begin;
  if (previous_end < range.end) {
    cuts.erase(cuts.upper_bound(previous_end), cuts.lower_bound(range.end));
  }
  ranges.erase(replaced, ranges.end());
  ranges.push_back(range);
}

void FileCheckpoint::discard_ranges_after(uint64_t offset) {
  std::erase_if(ranges, [&](const EmittedRange& range) { return range.end > offset; });
  cuts.erase(cuts.upper_bound(offset), cuts.end());
}

void FileCheckpoint::resolve_unknown_end(const ByteSource& file) {
  if (ranges.empty() || ranges.back().end != EmittedRange::unknown_end) return;
  // One range of any size, because a record must not straddle two.
  ranges = {EmittedRange::compute_from_file(ranges.back().stream, file, acked_position,
                                            file.get_info().size)};
  if (ranges.back().end == acked_position) ranges.clear();
}

void FileCheckpoint::advance_acked_position(uint64_t position) {
  if (position <= acked_position) return;
  acked_position = position;
  std::erase_if(ranges, [&](const EmittedRange& range) { return range.end <= position; });
  cuts.erase(cuts.begin(), cuts.lower_bound(position));
}

}  // namespace runnel::dir_tail
