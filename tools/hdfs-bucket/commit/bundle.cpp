#include "tools/hdfs-bucket/commit/bundle.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr std::string_view bundle_version_line = "runnel-bundle 1\n";

std::optional<BundledFile> take_bundled_file(std::string_view& text) {
  const auto take_number = [&] {
    const auto number = parse_integer<int64_t>(take_digits(text, 19));
    return consume_prefix(text, " ") ? number : std::nullopt;
  };
  const auto size = take_number();
  const auto bucket_end_ms = take_number();
  const auto record_count = take_number();
  const size_t path_size = text.find('\0');
  if (!size || !bucket_end_ms || !record_count || path_size == std::string_view::npos ||
      static_cast<size_t>(*size) >= text.size() - path_size) {
    return std::nullopt;
  }
  BundledFile file{{.path = std::string(text.substr(0, path_size)),
                    .bucket_end_ms = *bucket_end_ms,
                    .record_count = static_cast<uint64_t>(*record_count)},
                   std::string(text.substr(path_size + 1, *size))};
  text.remove_prefix(path_size + 1 + *size);
  return file;
}

}  // namespace

std::string serialize_bundle(const std::vector<BundledFile>& files) {
  std::string text(bundle_version_line);
  for (const auto& [metadata, contents] : files) {
    text += fmt::format("{} {} {} {}{}{}", contents.size(), metadata.bucket_end_ms,
                        metadata.record_count, metadata.path, '\0', contents);
  }
  return text;
}

std::vector<BundledFile> parse_bundle(std::string_view text, std::string_view file_name) {
  std::vector<BundledFile> files;
  bool is_valid = consume_prefix(text, bundle_version_line);
  while (is_valid && !text.empty()) {
    auto file = take_bundled_file(text);
    is_valid = file.has_value();
    if (file) files.push_back(std::move(*file));
  }
  if (is_valid) return files;
  throw FatalError(
      "cannot parse the bundle {}: it is corrupt, or from a newer Runnel; upgrade, or move it out "
      "of "
      "its directory",
      file_name);
}

}  // namespace runnel::hdfs_bucket
