// Decodes Hadoop's Writable serialization. After a read past the end of the input, is_valid() is
// false and every read returns zero or an empty string, so a caller checks only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace runnel {

class WritableReader {
 public:
  explicit WritableReader(std::string_view bytes) : remaining_(bytes) {}

  const char* get_position() const { return remaining_.data(); }
  bool is_valid() const { return is_valid_; }

  // Reads a non-negative number as WritableUtils.writeVLong() encodes it. A first byte below 0x80
  // is the value. 0x8F to 0x88 mean that 1 to 8 big-endian bytes follow. Any other first byte
  // starts a negative number, which is invalid as a length or a count.
  uint64_t read_varint() {
    const std::string_view prefix = read_bytes(1);
    if (prefix.empty()) return 0;
    const unsigned first_byte = prefix.front() & 0xFF;
    if (first_byte < 0x80) return first_byte;
    is_valid_ = first_byte >= 0x88 && first_byte <= 0x8F;
    uint64_t value = 0;
    for (const char byte : read_bytes(0x90 - first_byte)) value = value << 8 | (byte & 0xFF);
    return value;
  }

  // Reads a varint length, and that many bytes.
  std::string_view read_text() { return read_bytes(read_varint()); }

 private:
  std::string_view read_bytes(size_t size) {
    is_valid_ = is_valid_ && size <= remaining_.size();
    const std::string_view bytes = remaining_.substr(0, is_valid_ ? size : 0);
    remaining_.remove_prefix(bytes.size());
    return bytes;
  }

  std::string_view remaining_;
  bool is_valid_ = true;
};

}  // namespace runnel
