#include "tools/dir-tail/checkpoint/fingerprint.hpp"

#include <algorithm>

#include "common/base/checksum.hpp"
#include "common/base/units.hpp"

namespace runnel::dir_tail {
namespace {

// An anchor ends at a multiple of its stride, between one and two strides before the tail's end.
constexpr std::array<uint64_t, 6> anchor_strides{4 * mebibyte, 512 * kibibyte, 64 * kibibyte,
                                                 8 * kibibyte, kibibyte,       128};

RangeChecksum compute_sample_before(const ByteReader& file, uint64_t end) {
  return RangeChecksum::compute_from_file(file, end - std::min(end, Fingerprint::sample_size), end);
}

}  // namespace

RangeChecksum RangeChecksum::compute_from_file(const ByteReader& file, uint64_t begin,
                                               uint64_t end) {
  static Buffer buffer;  // reused, because every read and every scan computes several checksums
  const std::string_view bytes = file.read_range(begin, end - begin, buffer);
  return {begin, bytes.size(), compute_checksum(bytes)};
}

bool Fingerprint::matches_anchors(const ByteReader& file, uint64_t size) const {
  return std::ranges::all_of(anchors, [&](const RangeChecksum& anchor) {
    return anchor.get_end() > size || anchor.matches_file(file);
  });
}

uint64_t Fingerprint::find_matching_end(const ByteReader& file) const {
  if (!head.matches_file(file)) return 0;
  uint64_t end = 0;
  for (const RangeChecksum& anchor : anchors) {
    if (!anchor.matches_file(file)) break;
    end = std::max(end, anchor.get_end());
  }
  return end;
}

bool Fingerprint::advance_tail(const ByteReader& file, uint64_t end, AnchorUpdate anchor_update) {
  if (end <= std::max(head.offset, tail.get_end())) return true;
  const bool moves_anchors =
      anchor_update == AnchorUpdate::always ||
      (anchor_update == AnchorUpdate::periodic &&
       end / anchor_strides.front() != tail.get_end() / anchor_strides.front());
  for (size_t index = 0; moves_anchors && index < anchors.size(); ++index) {
    const uint64_t stride = anchor_strides.at(index);
    const uint64_t anchor_end = (std::max(end, stride) / stride - 1) * stride;
    if (anchor_end > std::max(head.offset + sample_size, anchors.at(index).get_end())) {
      anchors.at(index) = compute_sample_before(file, anchor_end);
    }
  }
  tail = compute_sample_before(file, end);
  return tail.size > 0 && tail.get_end() == end;
}

void Fingerprint::truncate_to_anchor(uint64_t end) {
  for (RangeChecksum& anchor : anchors) {
    if (anchor.get_end() == end) tail = anchor;
    if (anchor.get_end() > end) anchor = {};
  }
}

RangeChecksum compute_head(const ByteReader& file, uint64_t begin, uint64_t size) {
  Buffer buffer;
  std::string_view bytes =
      file.read_range(begin, std::min(size - begin, Fingerprint::sample_size), buffer);
  bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
  return {begin, bytes.size(), compute_checksum(bytes)};
}

std::string read_prefix(const ByteReader& file, uint64_t file_size) {
  Buffer buffer;
  return std::string(file.read_range(0, std::min(file_size, Fingerprint::sample_size), buffer));
}

uint64_t find_content_start(const ByteSource& file, uint64_t size) {
  Buffer buffer;
  for (uint64_t offset = file.find_data_offset().value_or(size); offset < size;
       offset += buffer.size()) {
    const size_t index =
        file.read_range(offset, Fingerprint::sample_size, buffer).find_first_not_of('\0');
    if (index != std::string_view::npos) return std::min(offset + index, size);
    if (buffer.empty()) break;
  }
  return size;
}

}  // namespace runnel::dir_tail
