// The bytes of one file, whatever their events are. A compressed file, called an *archive*, has its
// decompressed bytes, so offsets and checksums remain valid when a log is compressed.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/base/error.hpp"
#include "common/stream/line_format.hpp"

namespace runnel::dir_tail {

struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  std::strong_ordering operator<=>(const FileId&) const = default;
};

struct ModificationTime {
  int64_t epoch_seconds = 0;
  int64_t nanoseconds = 0;

  std::strong_ordering operator<=>(const ModificationTime&) const = default;
};

struct FileInfo {
  FileId id;
  uint64_t size = 0;
  ModificationTime modification_time;
  bool is_unlinked = false;  // only an open descriptor still refers to it

  bool operator==(const FileInfo&) const = default;
};

// Whether a process has a file open for writing.
enum class WriterState { absent, present, unknown };

class ArchiveFile;

// An I/O error throws SystemError.
class ByteReader {
 public:
  virtual ~ByteReader() = default;
  // Returns `max_size` bytes from `offset`, or as many as exist. It may store them in `buffer`.
  virtual std::string_view read_range(uint64_t offset, size_t max_size, Buffer& buffer) const = 0;
};

// A source stays readable after a rename or an unlink, unless it had to release its descriptor; see
// is_moved_file_error().
class ByteSource : public ByteReader {
 public:
  virtual FileInfo get_info() const = 0;

  // Returns when the inode was created, in epoch nanoseconds, or 0 if the file system does not say.
  virtual uint64_t get_birth_time() const = 0;

  virtual WriterState get_writer_state() const = 0;

  // Returns an offset before which the file has only a hole, or nullopt if it is all a hole.
  virtual std::optional<uint64_t> find_data_offset() const = 0;

  // Records where the file can be opened again.
  virtual void set_path(const std::string& /*path*/) {}

  // Returns null unless the file is compressed.
  virtual ArchiveFile* get_archive() { return nullptr; }
};

// Returns whether a source has failed only because its file must be searched for.
inline bool is_moved_file_error(const SystemError& error) { return error.get_errno() == ENOENT; }

// Returns the offset after the last delimiter in the first `size` bytes, or 0 if there is none.
uint64_t find_last_delimiter_end(const ByteSource& file, uint64_t size, LineFormat format);

}  // namespace runnel::dir_tail
