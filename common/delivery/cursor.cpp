#include "common/delivery/cursor.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace runnel {

std::optional<Cursor> Cursor::parse_cursor(std::string_view text) {
  if (text.size() <= prefix_size || text[8] != '/' || text[prefix_size - 1] != '/') {
    return std::nullopt;
  }
  const auto address = parse_integer<uint32_t>(text.substr(0, 8), 16);
  const auto stream = parse_integer<StreamId>(text.substr(9, 16), 16);
  const uint64_t position = parse_cursor_suffix(text).position;
  if (!address || !stream || position == 0) return std::nullopt;
  return Cursor{*address, *stream, position};
}

std::vector<uint64_t> Cursor::parse_filter_ids(std::string_view filter_tags) {
  std::vector<uint64_t> filter_ids;
  for (const std::string_view tag : split_text(filter_tags, '+')) {
    if (const auto filter_id = parse_integer<uint64_t>(tag, 16)) filter_ids.push_back(*filter_id);
  }
  return filter_ids;
}

std::string Cursor::format_prefix(uint32_t address, StreamId stream) {
  return fmt::format("{:08x}/{:016x}/", address, stream);
}

}  // namespace runnel
