// Recognises compressed data by its first bytes, and decompresses it in bounded memory.
// Concatenated streams are one input, as they are for zcat.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace runnel {

class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Consumes a prefix of `input`, and returns the number of bytes that it has written to `output`.
  // It returns 0 only if `input` is used up, or the data is corrupt.
  size_t decompress_bytes(std::string_view& input, std::span<char> output);

  bool is_corrupt() const { return is_corrupt_; }
  // Returns the size of the output of the complete streams, whose checksums have matched.
  uint64_t get_verified_size() const { return verified_size_; }
  // Returns what is wrong with an input that ends here, or an empty string.
  std::string_view describe_damage() const;

 protected:
  enum class Status { in_stream, end_of_stream, corrupt };

 private:
  // Advances both arguments. A call after `end_of_stream` starts the next stream.
  virtual Status run_step(std::string_view& input, std::span<char>& output) = 0;

  uint64_t output_size_ = 0;
  uint64_t verified_size_ = 0;
  bool is_in_stream_ = false;
  bool is_corrupt_ = false;
};

struct CompressionFormat {
  std::string_view name;
  std::string_view signature;                              // '?' matches any byte
  std::unique_ptr<Decompressor> (*create_decompressor)();  // null if the format is not supported
};

inline constexpr size_t max_signature_size = 10;

inline constexpr std::string_view nested_compression_reason =
    "it is compressed twice; decompress it once first";

// Returns null unless `prefix` starts with the signature of a format.
const CompressionFormat* detect_compression(std::string_view prefix);

// Returns whether more bytes after `prefix` may complete a signature.
bool may_start_signature(std::string_view prefix);

// Returns the error message for the file `name`, whose `format` is not supported.
std::string describe_unsupported_format(std::string_view name, const CompressionFormat& format);

}  // namespace runnel
