// The message value that Flume's Kafka channel writes by default: one AvroFlumeEvent without a
// container, which is a map of strings followed by bytes. No field of a message identifies this
// format.
//
// In Avro, a long is a zigzag varint, and a string is its size followed by its bytes. A map is a
// sequence of blocks, each an entry count followed by the entries, that ends with a count of 0. A
// negative count is followed by the size of the block in bytes.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "common/base/buffer.hpp"

namespace runnel::kafka {

struct FlumeEnvelope {
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::string_view body;

  // Returns whether `value` is exactly one envelope. If so, `headers` and `body` point into
  // `value`.
  bool parse_value(std::string_view value);
  void write_value(Buffer& destination) const;
};

}  // namespace runnel::kafka
