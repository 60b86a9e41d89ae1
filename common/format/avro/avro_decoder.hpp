// Converts one datum in Avro's binary encoding to plain JSON, which ev-check accepts for the same
// schema. A union is its value without a wrapper, and a decimal is a number. Bytes are a string
// with one character for each byte, as in Avro's JSON encoding.
#pragma once

#include <string_view>

#include "common/base/buffer.hpp"
#include "common/format/avro/avro_schema.hpp"

namespace runnel::avro {

inline constexpr size_t max_decoded_depth = 1000;

// Replaces the contents of `json`. Returns "", or why `datum` is not exactly one value of `type` or
// would exceed `max_size` bytes of JSON. Time and memory are proportional to the JSON.
std::string_view decode_to_json(std::string_view datum, const AvroType& type, size_t max_size,
                                Buffer& json);

// For a bytes value that has no length before it.
void append_bytes_as_json(std::string_view bytes, Buffer& json);

}  // namespace runnel::avro
