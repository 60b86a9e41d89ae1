// Flags by which the processes of a spool see one another. A flag is a read lock on one byte of the
// spool's directory, so it needs no disk space, no file can be deleted to lose it, and the kernel
// clears it when its process dies. The locks belong to an open file description: an object sees the
// flags of all other objects, in its own process too.
#pragma once

#include <filesystem>

#include "common/base/file.hpp"
#include "common/delivery/cursor.hpp"

namespace runnel::ev_spool {

enum class ProcessFlag { reader_running, writer_running, writer_paused };

class ProcessFlags {
 public:
  explicit ProcessFlags(const std::filesystem::path& directory);

  // `stream` identifies a writer, and is 0 for the reader.
  void set_flag(ProcessFlag flag, StreamId stream, bool is_set) const;
  bool is_set(ProcessFlag flag, StreamId stream) const;
  bool is_set_for_any_stream(ProcessFlag flag) const;

 private:
  // Returns the lock type that fcntl(2) leaves in its argument.
  int control_lock(int command, int type, uint64_t offset, uint64_t size) const;

  File directory_;
};

}  // namespace runnel::ev_spool
