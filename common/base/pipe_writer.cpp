#include "common/base/pipe_writer.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/units.hpp"

namespace runnel {
namespace {

constexpr size_t min_splice_size = 32 * kibibyte;
constexpr size_t max_splice_size = 160 * kibibyte;  // more than a typical output block

// Locks a byte at an offset that no other program uses. A record lock belongs to a process, and is
// released when it exits.
struct flock make_reader_lock(short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = 0x52756E6E, .l_len = 1};
}

// Excludes the other processes that write to `pipe`. Where a sandbox forbids locks it does nothing,
// which is safe for a pipe with one writer.
class WriterLock {
 public:
  explicit WriterLock(const File& pipe) : pipe_(pipe) { set_lock(F_WRLCK); }
  WriterLock(const WriterLock&) = delete;
  ~WriterLock() { set_lock(F_UNLCK); }

 private:
  void set_lock(short type) const {
    struct flock lock = make_reader_lock(type);
    ++lock.l_start;
    while (::fcntl(pipe_.get_descriptor(), F_SETLKW, &lock) != 0 && errno == EINTR) {
    }
  }

  const File& pipe_;
};

std::optional<pid_t> find_copying_reader(const File& pipe) {
  struct flock lock = make_reader_lock(F_WRLCK);
  const bool is_locked = ::fcntl(pipe.get_descriptor(), F_GETLK, &lock) == 0 &&
                         lock.l_type == F_RDLCK && lock.l_len == 1;
  return is_locked ? std::optional(lock.l_pid) : std::nullopt;
}

}  // namespace

void announce_copying_reader(const File& pipe) {
  const struct flock lock = make_reader_lock(F_RDLCK);
  if (S_ISFIFO(pipe.get_status().st_mode)) ::fcntl(pipe.get_descriptor(), F_SETLK, &lock);
}

PipeWriter::PipeWriter(File file)
    : file_(std::move(file)),
      is_pipe_(S_ISFIFO(file_.get_status().st_mode)),
      can_splice_(is_pipe_) {
  file_.grow_pipe_buffer();
}

// Buffers that the pipe may still reference are never freed, since the allocator would overwrite
// them.
PipeWriter::~PipeWriter() {
  for (SplicedBuffer& buffer : spliced_buffers_) buffer.block.leak_memory();
}

// Returns the number of bytes that entered the pipe.
size_t PipeWriter::splice_bytes(std::string_view bytes) {
  size_t spliced_size = 0;
  while (can_splice_ && spliced_size < bytes.size()) {
    const iovec remaining{const_cast<char*>(bytes.data()) + spliced_size,
                          bytes.size() - spliced_size};
    const ssize_t size = ::vmsplice(file_.get_descriptor(), &remaining, 1, 0);
    // On failure, write(2) takes over: it blocks, or reports the error. A sandbox may forbid only
    // vmsplice(2).
    can_splice_ = size > 0;
    if (can_splice_) spliced_size += size;
  }
  return spliced_size;
}

// A buffer that has left the pipe has been copied, provided that the reader has not changed.
void PipeWriter::reclaim_buffers() {
  int unread_size = 0;
  can_splice_ = can_splice_ && ::ioctl(file_.get_descriptor(), FIONREAD, &unread_size) == 0 &&
                find_copying_reader(file_) == reader_pid_;
  for (; can_splice_ && !spliced_buffers_.empty() &&
         spliced_buffers_.front().end_offset + unread_size <= written_size_;
       spliced_buffers_.pop_front()) {
    free_buffers_.push_back(std::move(spliced_buffers_.front().block));
  }
}

void PipeWriter::write_bytes(std::string_view bytes) {
  if (!is_pipe_) return file_.write_bytes(bytes);
  const WriterLock lock(file_);
  while (can_splice_ && bytes.size() >= min_splice_size) {
    if (!reader_pid_) reader_pid_ = find_copying_reader(file_);
    if (reader_pid_) reclaim_buffers();
    if (!reader_pid_ || !can_splice_) break;
    const std::string_view part = bytes.substr(0, max_splice_size);
    written_size_ += part.size();
    Buffer& copy = spliced_buffers_.emplace_back(SplicedBuffer{{}, written_size_}).block;
    if (!free_buffers_.empty()) {
      copy = std::move(free_buffers_.back());  // the most likely to be in the CPU's cache
      free_buffers_.pop_back();
    }
    copy.clear();
    copy.reserve_bytes(max_splice_size);
    copy.append_bytes(part);
    file_.write_bytes(part.substr(splice_bytes(copy.get_view())));
    bytes.remove_prefix(part.size());
  }
  written_size_ += bytes.size();
  file_.write_bytes(bytes);
}

}  // namespace runnel
