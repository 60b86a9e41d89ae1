// A FileSystem that opens each compressed file as an ArchiveFile, whatever its name.
#pragma once

#include "tools/dir-tail/bytes/archive_file.hpp"
#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {

class DecompressingFileSystem final : public FileSystem {
 public:
  explicit DecompressingFileSystem(const FileSystem& base) : base_(base) {}

  std::unique_ptr<ByteSource> open_file(const std::string& path) const override {
    std::unique_ptr<ByteSource> file = base_.open_file(path);
    if (!file) return nullptr;
    Buffer buffer;
    const std::string_view prefix = file->read_range(0, max_signature_size, buffer);
    const CompressionFormat* const format = detect_compression(prefix);
    if (format == nullptr) return file;
    return std::make_unique<ArchiveFile>(std::move(file), *format, reader_);
  }

  DirectoryListing list_regular_files(const std::string& directory) const override {
    return base_.list_regular_files(directory);
  }

 private:
  const FileSystem& base_;
  mutable ArchiveReader reader_;
};

}  // namespace runnel::dir_tail
