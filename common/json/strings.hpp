// Escapes, unescapes and indexes JSON strings in 64-byte blocks, with the best SIMD instruction set
// that the CPU supports.
//
// The *compact encoding* escapes '"', '\' and the bytes below 0x20 (as \b \f \n \r \t, or else
// \u00xx in lower case), and nothing more. Only that encoding is decoded here. Any other goes to
// simdjson, so that there is no second full JSON parser to maintain.
//
// Only may_contain_key() reads past the end of its input. Each output needs `output_padding` extra
// bytes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace runnel::json {

struct QuoteIndex {
  // The offsets of the quotes that open and close strings. The array is aligned because a vector
  // store that crosses a page boundary is slow.
  alignas(1024) std::array<uint32_t, 2048> offsets;
  size_t count = 0;
  size_t line_size = 0;
  size_t first_backslash = 0;  // npos if there is none
  size_t escape_count = 0;
  bool has_control_escape = false;  // an escape sequence other than \" and a double backslash
};

// The functions below, as compiled for one instruction set.
struct Kernels {
  char* (*escape_string)(std::string_view, char*);
  char* (*unescape_string)(std::string_view, char*);
  bool (*index_quotes)(std::string_view, QuoteIndex&);
  bool (*may_contain_key)(std::string_view, std::string_view);
  int64_t target;  // Highway's id of the instruction set
};

// Returns those that this CPU can run, fastest first.
std::vector<Kernels> list_supported_kernels();
// The fastest. Only a test changes it.
extern constinit Kernels active_kernels;

inline constexpr size_t output_padding = 128;

constexpr size_t get_escape_capacity(size_t size) { return 6 * size + output_padding; }
constexpr size_t get_unescape_capacity(size_t size) { return size + output_padding; }

// Writes the compact encoding of `bytes` to `out`, without quotes, and returns its end. Returns
// null if `bytes` is not UTF-8. `out` needs get_escape_capacity() bytes.
inline char* escape_string(std::string_view bytes, char* out) {
  return active_kernels.escape_string(bytes, out);
}

// The inverse of escape_string(). `encoded` is the content of a string that index_quotes()
// accepted, and `out` needs get_unescape_capacity() bytes.
inline char* unescape_string(std::string_view encoded, char* out) {
  return active_kernels.unescape_string(encoded, out);
}

inline constexpr size_t key_scan_padding = 128;

// Returns whether may_contain_key() supports `key`: it is short, and only \u can escape its bytes.
constexpr bool is_scannable_key(std::string_view key) {
  return !key.empty() && key.size() < key_scan_padding / 2 &&
         key.find_first_of("\"\\/\b\f\n\r\t") == std::string_view::npos;
}

// Returns false only if `text` has no JSON string that equals `key`. It may return true for a
// string with the same size and first byte, or with a \u escape. `text` must be followed by
// `key_scan_padding` readable bytes.
inline bool may_contain_key(std::string_view text, std::string_view key) {
  return active_kernels.may_contain_key(text, key);
}

// Indexes `text` up to its first LF. Returns false if that line is not UTF-8, or has another
// control byte, an escape sequence that is not compact, or more quotes than `index` can store.
inline bool index_quotes(std::string_view text, QuoteIndex& index) {
  return active_kernels.index_quotes(text, index);
}

}  // namespace runnel::json
