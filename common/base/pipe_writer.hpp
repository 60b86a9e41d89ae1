// Writes to a file, and to a pipe into another Runnel tool at a fraction of the cost of write(2).
//
// write(2) makes the kernel allocate, account and free a page for every 4 KiB. Here a large block
// is copied, and vmsplice(2) maps the copy into the pipe. That buffer is reused once the pipe
// references none of it. (Splicing the block itself would save the copy, but writing a few bytes at
// a time to memory that another core has read costs more.)
//
// Reusing a buffer would corrupt the data of a reader that splices it onward, as pv does. A reader
// therefore declares that it copies by locking the pipe, and any other reader gets write(2). (Fresh
// huge pages would be safe for every reader, but on a virtual machine that returns free memory to
// its host they cost more than write(2).)
//
// The kernel interleaves concurrent writes to a pipe beyond PIPE_BUF bytes. So each write holds a
// lock on the pipe, and the blocks of several Runnel tools that share it stay whole.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/file.hpp"

namespace runnel {

// Declares that this process consumes `pipe` with read(2), for as long as it has the pipe open.
void announce_copying_reader(const File& pipe);

class PipeWriter {
 public:
  explicit PipeWriter(File file);
  PipeWriter(const PipeWriter&) = delete;
  ~PipeWriter();

  // Has the semantics of File::write_bytes().
  void write_bytes(std::string_view bytes);

 private:
  struct SplicedBuffer {
    Buffer block;
    uint64_t end_offset;  // the value of written_size_ after this block
  };

  size_t splice_bytes(std::string_view bytes);
  void reclaim_buffers();

  File file_;
  bool is_pipe_;
  bool can_splice_;
  std::optional<pid_t> reader_pid_;  // the reader of all spliced buffers
  uint64_t written_size_ = 0;
  std::deque<SplicedBuffer> spliced_buffers_;
  std::vector<Buffer> free_buffers_;
};

}  // namespace runnel
