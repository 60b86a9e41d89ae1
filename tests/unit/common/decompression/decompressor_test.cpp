#include "common/decompression/decompressor.hpp"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

std::string compress_text(std::string_view format, std::string text) {
  std::string output(2 * text.size() + 1000, '\0');
  auto* const input_bytes = reinterpret_cast<uint8_t*>(text.data());
  auto* const output_bytes = reinterpret_cast<uint8_t*>(output.data());
  size_t size = 0;
  if (format == "zstd") {
    size = ::ZSTD_compress(output.data(), output.size(), text.data(), text.size(), 1);
  } else if (format == "xz") {
    const lzma_ret result = ::lzma_easy_buffer_encode(
        0, LZMA_CHECK_CRC32, nullptr, input_bytes, text.size(), output_bytes, &size, output.size());
    expect_true(result == LZMA_OK, "xz compresses");
  } else if (format == "bzip2") {
    auto bzip2_size = static_cast<unsigned>(output.size());
    ::BZ2_bzBuffToBuffCompress(output.data(), &bzip2_size, text.data(),
                               static_cast<unsigned>(text.size()), 1, 0, 0);
    size = bzip2_size;
  } else {
    const auto stream = std::make_unique<isal_zstream>();
    ::isal_deflate_init(stream.get());
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = input_bytes;
    stream->avail_in = static_cast<uint32_t>(text.size());
    stream->next_out = output_bytes;
    stream->avail_out = static_cast<uint32_t>(output.size());
    ::isal_deflate(stream.get());
    size = stream->total_out;
    output[3] = '\x08';  // FNAME
    output.insert(10, "name", 5);
    size += 5;
  }
  return output.substr(0, size);
}

struct Decompressed {
  std::string text;
  std::string damage;
};

Decompressed decompress_in_chunks(std::string_view data) {
  const CompressionFormat* const format = detect_compression(data);
  if (format == nullptr) return {.damage = "no signature"};
  const std::unique_ptr<Decompressor> decompressor = format->create_decompressor();
  Decompressed result;
  std::vector<char> output(generate_number(1, 300));
  const auto chunk_size = static_cast<size_t>(generate_number(1, 40));
  for (size_t offset = 0; offset < data.size(); offset += chunk_size) {
    std::string_view input = data.substr(offset, chunk_size);
    while (const size_t size = decompressor->decompress_bytes(input, output))
      result.text.append(output.data(), size);
  }
  result.damage = decompressor->describe_damage();
  return result;
}

}  // namespace

TEST_CASE("concatenated streams are decompressed in chunks of any size") {
  check_property([] {
    const std::string format = pick_choice({"gzip", "zstd", "bzip2", "xz"});
    const std::string first = generate_bytes();
    const std::string second = generate_text({"line\n", "other\n"});
    const Decompressed result =
        decompress_in_chunks(compress_text(format, first) + compress_text(format, second) +
                             std::string(generate_number(0, 4), '\0'));
    expect_equal(format + result.text + result.damage, format + first + second);
  });
}

TEST_CASE("truncated data yields a prefix of its text, and is reported") {
  check_property([] {
    const std::string text = generate_text({"line\n", "other\n"});
    std::string data = compress_text(pick_choice({"gzip", "zstd", "bzip2", "xz"}), text);
    data.resize(generate_number(0, std::ssize(data) - 1));
    const Decompressed result = decompress_in_chunks(data);
    expect_true(text.starts_with(result.text) && !result.damage.empty(), data);
  });
}

TEST_CASE("a changed checksum is reported") {
  check_property([] {
    std::string data = compress_text(pick_choice({"gzip", "bzip2", "xz"}), "line\n");
    data[data.size() - generate_number(2, 4)] ^= 1;
    expect_true(!decompress_in_chunks(data).damage.empty(), data);
  });
}

TEST_CASE("a line never waits for the rest of a signature") {
  CHECK(may_start_signature("BZh9"));
  CHECK_FALSE(may_start_signature("BZh\n"));
  CHECK(detect_compression("BZh9 is text\n") == nullptr);
}

}  // namespace runnel::test
