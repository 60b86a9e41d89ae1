// The decompressed bytes of a compressed file.
//
// Its size is unknown, and reported as 0, until one pass has measured it. That pass also verifies
// the checksums, and caches the first and last bytes, which identify the file. All archives share
// one decompressor and one window of recent output, so memory is bounded, and reading is fast only
// if it moves forward through one archive at a time.
#pragma once

#include <map>
#include <memory>

#include "common/decompression/decompressor.hpp"
#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

// What is known about one version of a compressed file.
struct ArchiveSummary {
  FileInfo compressed_info;
  const CompressionFormat* format = nullptr;
  std::string head;
  std::optional<uint64_t> size;
  std::string tail;         // empty until `size` is known
  std::string_view damage;  // likewise, and empty if the archive is complete
  uint64_t trusted_size = UINT64_MAX;
};

// The state that all archives share.
class ArchiveReader {
 public:
  std::shared_ptr<ArchiveSummary> load_summary(const ByteSource& compressed_file,
                                               const CompressionFormat& format);

  // Returns `max_size` bytes from `offset`, or as many as exist, valid until the next call.
  // Completes `summary` on reaching the end.
  std::string_view read_range(const ByteSource& compressed_file,
                              const std::shared_ptr<ArchiveSummary>& summary, uint64_t offset,
                              size_t max_size);

  void release_memory() { pass_.reset(); }

 private:
  // One pass through an archive.
  struct Pass {
    std::shared_ptr<ArchiveSummary> summary;
    std::unique_ptr<Decompressor> decompressor;
    Buffer input_buffer;
    std::string_view input;
    uint64_t input_offset = 0;
    Buffer window;  // the latest output
    uint64_t output_size = 0;
    bool is_at_end = false;

    uint64_t get_window_offset() const { return output_size - window.size(); }
    void decompress_block(const ByteSource& compressed_file, size_t max_size);
  };

  std::map<FileId, std::shared_ptr<ArchiveSummary>> summaries_;
  std::optional<Pass> pass_;
};

class ArchiveFile final : public ByteSource {
 public:
  ArchiveFile(std::unique_ptr<ByteSource> compressed_file, const CompressionFormat& format,
              ArchiveReader& reader);

  FileInfo get_info() const override;
  uint64_t get_birth_time() const override { return compressed_file_->get_birth_time(); }
  WriterState get_writer_state() const override { return compressed_file_->get_writer_state(); }
  std::string_view read_range(uint64_t offset, size_t max_size, Buffer& buffer) const override;
  std::optional<uint64_t> find_data_offset() const override { return 0; }
  void set_path(const std::string& path) override { compressed_file_->set_path(path); }
  ArchiveFile* get_archive() override { return this; }

  // An archive in a format that is not supported has no bytes.
  const CompressionFormat& get_format() const { return *summary_->format; }
  uint64_t get_compressed_size() const { return summary_->compressed_info.size; }
  // Returns whether the file was modified since it was opened. It must then be opened again.
  bool has_changed() const;

  bool is_measured() const { return assumed_size_ || summary_->size; }
  // Decompresses the next megabyte. Requires !is_measured().
  void run_measure_step();
  void measure_size() {
    while (!is_measured()) run_measure_step();
  }
  // Replaces the measurement, or with nullopt requires it again.
  void assume_size(std::optional<uint64_t> size) { assumed_size_ = size; }
  // Returns why the bytes end early, or an empty string. Requires is_measured().
  std::string_view get_damage() const { return assumed_size_ ? "" : summary_->damage; }
  // Returns the offset from which corruption may have changed the bytes. Requires is_measured().
  uint64_t get_trusted_size() const { return summary_->trusted_size; }
  // Returns false for an archive that is only truncated. Requires is_measured().
  bool is_corrupt() const { return summary_->trusted_size != UINT64_MAX; }

  void release_memory() { reader_.release_memory(); }

 private:
  std::unique_ptr<ByteSource> compressed_file_;
  ArchiveReader& reader_;
  std::shared_ptr<ArchiveSummary> summary_;
  std::optional<uint64_t> assumed_size_;
  uint64_t measured_size_ = 0;
};

}  // namespace runnel::dir_tail
