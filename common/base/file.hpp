// An owned descriptor, with the name that messages use for it. Every operation either completes or
// throws a SystemError that names the file.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/buffer.hpp"

namespace runnel {

class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(const std::filesystem::path& path, int flags, mode_t mode = 0666);
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  // Duplicates an inherited descriptor, such as stdin or stdout.
  static File duplicate_descriptor(int descriptor, std::string name);

  explicit operator bool() const { return descriptor_ >= 0; }
  int get_descriptor() const { return descriptor_; }
  // Gives up the ownership of the descriptor.
  int release_descriptor() { return std::exchange(descriptor_, -1); }
  const std::string& get_name() const { return name_; }
  struct stat get_status() const;

  // Blocks until at least one byte is available. Returns 0 at the end of the file.
  size_t read_bytes(char* destination, size_t max_size) const;
  // Replaces the contents of `destination` with up to `max_size` bytes from `offset`. It reads
  // fewer only at the end of the file.
  std::string_view read_at_offset(uint64_t offset, size_t max_size, Buffer& destination) const;
  // Throws BrokenPipeError if this is a pipe with no reader.
  void write_bytes(std::string_view bytes) const;
  void seek_to_offset(uint64_t offset) const;
  void sync_to_disk() const;

  // Takes an exclusive flock(2), which is released when this object is destroyed or the process
  // exits.
  void acquire_lock() const;
  bool try_acquire_lock() const;

  // Grows a pipe's buffer to the default system maximum, to reduce context switches.
  void grow_pipe_buffer() const;

 private:
  bool should_retry_call(short event) const;

  int descriptor_ = -1;
  std::string name_;
};

struct Pipe {
  // Both ends have `name`, and are closed by exec.
  explicit Pipe(const std::string& name);

  File read_end;
  File write_end;
};

// Returns the offset after the last LF in the first `size` bytes of `file`, or 0 if there is none.
uint64_t find_last_line_end(const File& file, uint64_t size);

}  // namespace runnel
