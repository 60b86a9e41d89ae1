// A cursor identifies a record's position in its source, and the address to send the ack to. Its
// format is ADDRESS/STREAM/POSITION: 8 hex digits, 16 hex digits and a decimal number.
//
// The address names the source's ack socket. A stream is a sequence of records with strictly
// increasing positions, in which a position never identifies two different records, even after a
// restart. Position 0 precedes every record.
//
// A filter that may drop records appends a tag, +ID, to each cursor that it passes. Its drops count
// only once the sink has seen that tag, because behind `tee` the filter may be on another branch.
//
// A filter that writes records without cursors, for input that a later cursor covers, appends
// `fragment_tag` to that cursor. ev-route then acknowledges it only after those records. A filter
// also appends it while it holds earlier records of another stream; see write_orders.hpp.
#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/digits.hpp"

namespace runnel {

using StreamId = uint64_t;
using Positions = std::map<StreamId, uint64_t>;

// A sink evicts the position of a stream this long after its last record. A later replay of the
// stream is written again.
inline constexpr int64_t stream_lifetime_seconds = int64_t{30} * 86'400;

// Returns 0 if `stream` is not in `positions`.
inline uint64_t get_position(const Positions& positions, StreamId stream) {
  const auto found = positions.find(stream);
  return found == positions.end() ? 0 : found->second;
}

struct Cursor {
  static constexpr size_t prefix_size = 26;               // "ADDRESS/STREAM/"
  static constexpr std::string_view fragment_tag = "+0";  // no filter id starts with 0

  uint32_t address;
  StreamId stream;
  uint64_t position;

  // The part after the prefix. `position` is 0 if that part is malformed.
  struct CursorSuffix {
    uint64_t position = 0;
    std::string_view filter_tags;
  };

  // Requires text.size() >= prefix_size.
  static CursorSuffix parse_cursor_suffix(std::string_view text) {
    if (const auto position = parse_trailing_digits(text, text.size() - prefix_size))
      return {static_cast<uint64_t>(*position)};
    CursorSuffix suffix;
    suffix.filter_tags = {
        std::from_chars(text.begin() + prefix_size, text.end(), suffix.position).ptr, text.end()};
    return suffix.filter_tags.empty() || suffix.filter_tags.front() == '+' ? suffix
                                                                           : CursorSuffix();
  }

  // Returns nullopt if `text` is malformed.
  static std::optional<Cursor> parse_cursor(std::string_view text);
  // Skips a tag that is malformed.
  static std::vector<uint64_t> parse_filter_ids(std::string_view filter_tags);
  static std::string format_prefix(uint32_t address, StreamId stream);
};

}  // namespace runnel
