#include "common/format/compression/codec.hpp"

#include <fcntl.h>
#include <isa-l.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <tuple>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/library_version.hpp"
#include "common/base/unique_handle.hpp"
#include "common/base/units.hpp"

namespace runnel {
namespace {

const LibraryVersion isa_l_library("ISA-L", []() -> std::string {
  return fmt::format("{}.{}.{}", ISAL_MAJOR_VERSION, ISAL_MINOR_VERSION, ISAL_PATCH_VERSION);
});

const LibraryVersion zstd_library("zstd", []() -> std::string { return ::ZSTD_versionString(); });

constexpr size_t block_size = 128 * kibibyte;
constexpr int gzip_level = 2;  // ISA-L has levels up to 3
constexpr int zstd_level = 1;  // on logs, levels 2 to 5 compress little or no better

// `compress_chunk(remaining_input, is_last_block, output_block)` consumes a prefix of its input and
// writes up to `block_size` bytes. It returns that size, and whether the input block is finished.
template <class CompressChunk>
void transform_file(const File& source, const File& destination, CompressChunk compress_chunk) {
  Buffer input;
  Buffer output;
  char* const output_block = output.reserve_bytes(block_size);
  for (uint64_t offset = 0, size = source.get_status().st_size;;) {
    std::string_view remaining_input = source.read_at_offset(offset, block_size, input);
    offset += block_size;
    for (bool is_done = false; !is_done;) {
      size_t output_size = 0;
      std::tie(output_size, is_done) =
          compress_chunk(remaining_input, offset >= size, output_block);
      destination.write_bytes({output_block, output_size});
    }
    if (offset >= size) return;
  }
}

void compress_gzip(const File& source, const File& destination) {
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  Buffer level_buffer;
  ::isal_deflate_init(stream.get());
  stream->gzip_flag = IGZIP_GZIP;
  stream->level = gzip_level;
  stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
  stream->level_buf =
      reinterpret_cast<uint8_t*>(level_buffer.reserve_bytes(stream->level_buf_size));
  transform_file(source, destination,
                 [&](std::string_view& remaining_input, bool is_last_block, char* output_block) {
                   stream->next_in = reinterpret_cast<uint8_t*>(
                       const_cast<char*>(remaining_input.data()));  // not written
                   stream->avail_in = static_cast<uint32_t>(remaining_input.size());
                   stream->end_of_stream = is_last_block ? 1 : 0;
                   stream->next_out = reinterpret_cast<uint8_t*>(output_block);
                   stream->avail_out = block_size;
                   if (const int status = ::isal_deflate(stream.get()); status != COMP_OK) {
                     throw FatalError("cannot compress {}: isal_deflate returned {}",
                                      source.get_name(), status);
                   }
                   remaining_input.remove_prefix(remaining_input.size() - stream->avail_in);
                   return std::pair(block_size - stream->avail_out,
                                    is_last_block ? stream->internal_state.state == ZSTATE_END
                                                  : remaining_input.empty());
                 });
}

void compress_zstd(const File& source, const File& destination) {
  const UniqueHandle<ZSTD_CCtx, ::ZSTD_freeCCtx> context(::ZSTD_createCCtx());
  if (!context) throw std::bad_alloc();
  ::ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, zstd_level);
  ::ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  ::ZSTD_CCtx_setPledgedSrcSize(context.get(),
                                source.get_status().st_size);  // less memory for a small file
  transform_file(
      source, destination,
      [&](std::string_view& remaining_input, bool is_last_block, char* output_block) {
        ZSTD_inBuffer input{remaining_input.data(), remaining_input.size(), 0};
        ZSTD_outBuffer output{output_block, block_size, 0};
        const size_t unflushed_size = ::ZSTD_compressStream2(
            context.get(), &output, &input, is_last_block ? ZSTD_e_end : ZSTD_e_continue);
        if (::ZSTD_isError(unflushed_size) != 0)
          throw FatalError("cannot compress {}: {}", source.get_name(),
                           ::ZSTD_getErrorName(unflushed_size));
        remaining_input.remove_prefix(input.pos);
        return std::pair(output.pos, is_last_block ? unflushed_size == 0 : remaining_input.empty());
      });
}

}  // namespace

std::filesystem::path compress_file(const std::filesystem::path& input_path, Codec codec) {
  if (codec == Codec::none) return input_path;
  std::filesystem::path output_path = input_path;
  output_path += codec_extensions[static_cast<size_t>(codec)];
  std::filesystem::remove(output_path);  // an earlier upload may be a hard link to it
  (codec == Codec::gzip ? compress_gzip : compress_zstd)(
      File(input_path, O_RDONLY), File(output_path, O_WRONLY | O_CREAT | O_EXCL));
  return output_path;
}

}  // namespace runnel
