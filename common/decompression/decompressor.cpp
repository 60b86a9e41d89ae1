#include "common/decompression/decompressor.hpp"

#include <bzlib.h>
#include <fmt/format.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/unique_handle.hpp"
#include "common/base/units.hpp"

namespace runnel {
namespace {

using namespace std::string_view_literals;

// The strongest presets of xz and zstd need up to 128M. zstd applies this limit by default.
constexpr uint64_t max_decoder_memory = 128 * mebibyte;

// Points the fields that all three zlib-style libraries have at the buffers, and advances the
// buffers by what `run_library` has used.
template <class Stream, class Function>
auto call_with_buffers(Stream& stream, std::string_view& input, std::span<char>& output,
                       Function run_library) {
  char* const input_bytes = const_cast<char*>(input.data());  // not written
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(input_bytes);
  stream.avail_in = static_cast<uint32_t>(input.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(output.data());
  stream.avail_out = static_cast<uint32_t>(output.size());
  const auto result = run_library();
  input.remove_prefix(input.size() - stream.avail_in);
  output = output.last(stream.avail_out);
  return result;
}

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor() { start_stream(); }

 private:
  void start_stream() {
    ::isal_inflate_init(&state_);
    ::isal_gzip_header_init(&header_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    has_header_ = false;
  }

  // isal_inflate() could parse the header too, but not one that is split between two calls.
  Status run_step(std::string_view& input, std::span<char>& output) override {
    const int result = call_with_buffers(state_, input, output, [this] {
      return has_header_ ? ::isal_inflate(&state_) : ::isal_read_gzip_header(&state_, &header_);
    });
    if (result < 0) return Status::corrupt;
    has_header_ |= result == ISAL_DECOMP_OK;
    if (state_.block_state != ISAL_BLOCK_FINISH) return Status::in_stream;
    start_stream();
    return Status::end_of_stream;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool has_header_ = false;
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() {
    if (!context_) throw std::bad_alloc();
  }

 private:
  Status run_step(std::string_view& input, std::span<char>& output) override {
    ZSTD_inBuffer input_buffer{input.data(), input.size(), 0};
    ZSTD_outBuffer output_buffer{output.data(), output.size(), 0};
    const size_t result = ::ZSTD_decompressStream(context_.get(), &output_buffer, &input_buffer);
    input.remove_prefix(input_buffer.pos);
    output = output.subspan(output_buffer.pos);
    if (::ZSTD_isError(result) != 0) return Status::corrupt;
    return result == 0 ? Status::end_of_stream : Status::in_stream;
  }

  UniqueHandle<ZSTD_DCtx, ::ZSTD_freeDCtx> context_{::ZSTD_createDCtx()};
};

class Bzip2Decompressor final : public Decompressor {
 public:
  ~Bzip2Decompressor() override { ::BZ2_bzDecompressEnd(&stream_); }

 private:
  Status run_step(std::string_view& input, std::span<char>& output) override {
    if (stream_.state == nullptr && ::BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK)
      throw std::bad_alloc();
    const int result =
        call_with_buffers(stream_, input, output, [this] { return ::BZ2_bzDecompress(&stream_); });
    if (result != BZ_STREAM_END) return result == BZ_OK ? Status::in_stream : Status::corrupt;
    ::BZ2_bzDecompressEnd(&stream_);
    return Status::end_of_stream;
  }

  bz_stream stream_{};
};

class XzDecompressor final : public Decompressor {
 public:
  ~XzDecompressor() override { ::lzma_end(&stream_); }

 private:
  Status run_step(std::string_view& input, std::span<char>& output) override {
    if (!std::exchange(is_started_, true) &&
        ::lzma_stream_decoder(&stream_, max_decoder_memory, 0) != LZMA_OK)
      throw std::bad_alloc();
    const lzma_ret result = call_with_buffers(stream_, input, output,
                                              [this] { return ::lzma_code(&stream_, LZMA_RUN); });
    if (result == LZMA_OK || result == LZMA_BUF_ERROR) return Status::in_stream;
    is_started_ = false;
    return result == LZMA_STREAM_END ? Status::end_of_stream : Status::corrupt;
  }

  lzma_stream stream_{};
  bool is_started_ = false;
};

template <class Type>
std::unique_ptr<Decompressor> create_decompressor() {
  return std::make_unique<Type>();
}

constexpr std::array<CompressionFormat, 10> formats{{
    {"gzip", "\x1F\x8B\x08", create_decompressor<GzipDecompressor>},
    {"zstd", "\x28\xB5\x2F\xFD", create_decompressor<ZstdDecompressor>},
    {"zstd", "P*M\x18", create_decompressor<ZstdDecompressor>},  // pzstd's skippable frame
    {"bzip2", "BZh?1AY&SY", create_decompressor<Bzip2Decompressor>},
    {"bzip2", "BZh?\x17rE8P\x90", create_decompressor<Bzip2Decompressor>},  // empty
    {"xz", "\3757zXZ\0"sv, create_decompressor<XzDecompressor>},
    {"lz4", "\x04\"M\x18", nullptr},
    {"zip", "PK\x03\x04", nullptr},
    {"7z", "7z\xBC\xAF\x27\x1C", nullptr},
    {"compress", "\x1F\x9D\x90", nullptr},
}};

// Compares as many bytes as both have.
bool agrees_with_signature(std::string_view prefix, std::string_view signature) {
  const size_t size = std::min(prefix.size(), signature.size());
  return std::equal(
      signature.begin(), signature.begin() + size, prefix.begin(),
      [](char expected, char byte) { return expected == '?' ? byte != '\n' : expected == byte; });
}

}  // namespace

size_t Decompressor::decompress_bytes(std::string_view& input, std::span<char> output) {
  std::span<char> free_output = output;
  while (!is_corrupt_ && !free_output.empty()) {
    if (!is_in_stream_) {  // NULs may pad a stream
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) break;
    }
    const size_t previous_size = input.size() + free_output.size();
    const Status status = run_step(input, free_output);
    if (status == Status::end_of_stream)
      verified_size_ = output_size_ + output.size() - free_output.size();
    is_in_stream_ = status == Status::in_stream;
    is_corrupt_ = status == Status::corrupt;
    if (is_in_stream_ && input.size() + free_output.size() == previous_size) {
      is_corrupt_ = !input.empty();
      break;
    }
  }
  output_size_ += output.size() - free_output.size();
  return output.size() - free_output.size();
}

std::string_view Decompressor::describe_damage() const {
  static const std::string corruption_reason =
      fmt::format("its compressed data is corrupt, or needs over {} of memory",
                  format_size(max_decoder_memory));
  if (is_corrupt_) return corruption_reason;
  return is_in_stream_ ? "its compressed data is truncated" : "";
}

const CompressionFormat* detect_compression(std::string_view prefix) {
  const auto* const format = std::ranges::find_if(formats, [&](const CompressionFormat& candidate) {
    return prefix.size() >= candidate.signature.size() &&
           agrees_with_signature(prefix, candidate.signature);
  });
  return format == formats.end() ? nullptr : format;
}

bool may_start_signature(std::string_view prefix) {
  return std::ranges::any_of(formats, [&](const CompressionFormat& format) {
    return prefix.size() < format.signature.size() &&
           agrees_with_signature(prefix, format.signature);
  });
}

std::string describe_unsupported_format(std::string_view name, const CompressionFormat& format) {
  return fmt::format(
      "cannot read {}: it is in the {} format; decompress it first, or use gzip, zstd, bzip2 or xz",
      name, format.name);
}

}  // namespace runnel
