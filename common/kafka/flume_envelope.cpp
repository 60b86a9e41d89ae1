#include "common/kafka/flume_envelope.hpp"

#include <cstdint>

#include "common/format/avro/avro_binary.hpp"

namespace runnel::kafka {
namespace {

void write_count(uint64_t count, Buffer& destination) {
  uint64_t zigzag = 2 * count;
  for (; zigzag >= 0x80; zigzag >>= 7) destination.append_bytes(static_cast<char>(zigzag | 0x80));
  destination.append_bytes(static_cast<char>(zigzag));
}

void write_bytes(std::string_view bytes, Buffer& destination) {
  write_count(bytes.size(), destination);
  destination.append_bytes(bytes);
}

}  // namespace

bool FlumeEnvelope::parse_value(std::string_view value) {
  headers.clear();
  while (const auto count = avro::read_block_count(value)) {
    if (*count == 0) {
      const auto bytes = avro::read_bytes(value);
      body = bytes.value_or("");
      return bytes && value.empty();
    }
    for (uint64_t i = 0; i < *count; ++i) {
      const auto name = avro::read_bytes(value);
      const auto header_value = name ? avro::read_bytes(value) : std::nullopt;
      if (!name || !header_value) return false;
      headers.emplace_back(*name, *header_value);
    }
  }
  return false;
}

void FlumeEnvelope::write_value(Buffer& destination) const {
  if (!headers.empty()) write_count(headers.size(), destination);
  for (const auto& [name, header_value] : headers) {
    write_bytes(name, destination);
    write_bytes(header_value, destination);
  }
  write_count(0, destination);
  write_bytes(body, destination);
}

}  // namespace runnel::kafka
