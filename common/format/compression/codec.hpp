// Compresses a whole file into one gzip member or one zstd frame, which every version of Hadoop
// reads. Files are compressed only after they are closed, so that a crash leaves complete lines.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>

namespace runnel {

enum class Codec { none, gzip, zstd };

// Indexed by Codec. The names are stored in manifests.
inline constexpr std::array<std::string_view, 3> codec_names{"none", "gzip", "zstd"};
inline constexpr std::array<std::string_view, 3> codec_extensions{"", ".gz", ".zst"};

// Writes `input_path` plus the codec's extension, and returns that path. For Codec::none, returns
// `input_path`.
std::filesystem::path compress_file(const std::filesystem::path& input_path, Codec codec);

}  // namespace runnel
