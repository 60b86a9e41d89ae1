#include "tools/ev-spool/frame.hpp"

#include <bit>

#include "common/base/checksum.hpp"
#include "common/record/record.hpp"

namespace runnel::ev_spool {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\xFFRS\1";
constexpr std::string_view segment_magic = "\xFFRH\2";
constexpr size_t max_payload_size = 5 * max_record_size;  // base64 may be re-encoded as escapes

template <class T>
void append_number(T value, Buffer& destination) {
  destination.append_bytes({reinterpret_cast<const char*>(&value), sizeof value});
}

template <class T>
T read_number(std::string_view bytes, size_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::optional<Frame> read_frame(const File& segment, uint64_t offset, uint64_t limit,
                                Buffer& buffer) {
  const std::string_view header = segment.read_at_offset(offset, frame_header_size, buffer);
  if (header.size() < frame_header_size || !header.starts_with(magic)) return std::nullopt;
  const size_t records_size = read_number<uint32_t>(header, 4);
  const size_t size = records_size + read_number<uint32_t>(header, 8);
  const auto expected_checksum = read_number<uint64_t>(header, 12);
  Frame frame{offset, offset + frame_header_size, offset + frame_header_size + size};
  if (size > max_payload_size || frame.end > limit) return std::nullopt;
  const std::string_view payload = segment.read_at_offset(frame.records_offset, size, buffer);
  if (compute_checksum(payload, records_size) != expected_checksum) return std::nullopt;
  frame.records = payload.substr(0, records_size);
  for (size_t entry_offset = records_size; entry_offset + 16 <= payload.size();
       entry_offset += 16) {
    frame.positions[read_number<StreamId>(payload, entry_offset)] =
        read_number<uint64_t>(payload, entry_offset + 8);
  }
  return frame;
}

}  // namespace

void append_frame(std::string_view records, const Positions& positions, Buffer& destination) {
  destination.append_bytes(magic);
  append_number(static_cast<uint32_t>(records.size()), destination);
  append_number(static_cast<uint32_t>(positions.size() * 16), destination);
  const size_t checksum_offset = destination.size();
  append_number(uint64_t{0}, destination);
  destination.append_bytes(records);
  for (const auto& [stream, position] : positions) {
    append_number(stream, destination);
    append_number(position, destination);
  }
  const uint64_t checksum =
      compute_checksum(destination.get_view().substr(checksum_offset + 8), records.size());
  std::memcpy(destination.reserve_bytes(0) - (destination.size() - checksum_offset), &checksum,
              sizeof checksum);
}

std::optional<Frame> find_frame(const File& segment, uint64_t offset, uint64_t limit,
                                Buffer& buffer) {
  constexpr size_t search_window_size = 16 * kibibyte;
  while (offset < limit) {
    if (auto frame = read_frame(segment, offset, limit, buffer)) return frame;
    const std::string_view window = segment.read_at_offset(++offset, search_window_size, buffer);
    if (window.empty()) break;
    offset += std::min(window.find(magic.front()), window.size());
  }
  return std::nullopt;
}

bool is_partial_frame(const File& segment, uint64_t offset, uint64_t limit) {
  Buffer buffer;
  const std::string_view header = segment.read_at_offset(offset, frame_header_size, buffer);
  if (!magic.starts_with(header.substr(0, magic.size()))) return false;
  return header.size() < frame_header_size || offset + frame_header_size +
                                                      read_number<uint32_t>(header, 4) +
                                                      read_number<uint32_t>(header, 8) >
                                                  limit;
}

void append_segment_header(uint64_t synced_size, Buffer& destination) {
  destination.append_bytes(segment_magic);
  append_number(synced_size, destination);
  append_number(compute_checksum(destination.get_view().substr(destination.size() - 8)),
                destination);
}

std::optional<uint64_t> read_synced_size(const File& segment) {
  Buffer buffer;
  const std::string_view header = segment.read_at_offset(0, segment_header_size, buffer);
  if (header.size() < segment_header_size || !header.starts_with(segment_magic) ||
      compute_checksum(header.substr(4, 8)) != read_number<uint64_t>(header, 12)) {
    return std::nullopt;
  }
  return read_number<uint64_t>(header, 4);
}

}  // namespace runnel::ev_spool
