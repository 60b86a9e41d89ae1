#include "common/base/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>

#include "common/base/error.hpp"
#include "common/base/units.hpp"

namespace runnel {

File::File(const std::filesystem::path& path, int flags, mode_t mode) : name_(path.string()) {
  descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor_ < 0) throw_system_error("cannot open {}", name_);
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::duplicate_descriptor(int descriptor, std::string name) {
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (copy < 0) throw_system_error("cannot duplicate the descriptor of {}", name);
  return {copy, std::move(name)};
}

struct stat File::get_status() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) throw_system_error("cannot stat {}", name_);
  return status;
}

// An inherited descriptor may be non-blocking. On EAGAIN this waits for `event`.
bool File::should_retry_call(short event) const {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd request{descriptor_, event, 0};
  ::poll(&request, 1, -1);
  return true;
}

size_t File::read_bytes(char* destination, size_t max_size) const {
  for (;;) {
    const ssize_t size = ::read(descriptor_, destination, max_size);
    if (size >= 0) return size;
    if (!should_retry_call(POLLIN)) throw_system_error("cannot read {}", name_);
  }
}

std::string_view File::read_at_offset(uint64_t offset, size_t max_size, Buffer& destination) const {
  destination.clear();
  char* const tail = destination.reserve_bytes(max_size);
  size_t total = 0;
  while (total < max_size) {
    const ssize_t size =
        ::pread(descriptor_, tail + total, max_size - total, static_cast<off_t>(offset + total));
    if (size == 0) break;
    if (size < 0 && errno != EINTR) throw_system_error("cannot read {}", name_);
    total += std::max<ssize_t>(size, 0);
  }
  destination.set_end(tail + total);
  return destination.get_view();
}

void File::write_bytes(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = ::write(descriptor_, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(size);
    } else if (errno == EPIPE) {
      throw BrokenPipeError();
    } else if (!should_retry_call(POLLOUT)) {
      throw_system_error("cannot write to {}", name_);
    }
  }
}

void File::seek_to_offset(uint64_t offset) const {
  if (::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) {
    throw_system_error("cannot seek in {}", name_);
  }
}

void File::acquire_lock() const {
  if (::flock(descriptor_, LOCK_EX) != 0) throw_system_error("cannot lock {}", name_);
}

bool File::try_acquire_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) throw_system_error("cannot lock {}", name_);
  return false;
}

void File::sync_to_disk() const {
  // EINVAL: a pipe or a device, which has nothing to sync.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) throw_system_error("cannot sync {}", name_);
}

// Once a user's pipes reach fs.pipe-user-pages-soft, each new pipe of any program gets only 8K. The
// kernel does not show the usage, so temporary pipes prove that a reserve remains.
void File::grow_pipe_buffer() const {
  constexpr int pipe_size = mebibyte;
  const int current_size = ::fcntl(descriptor_, F_GETPIPE_SZ);
  if (current_size < 0 || current_size >= pipe_size) return;
  std::array<File, 16> reserve;
  for (File& read_end : reserve) {
    try {
      read_end = std::move(Pipe("a pipe").read_end);
    } catch (const SystemError&) {
      break;
    }
    if (::fcntl(read_end.descriptor_, F_SETPIPE_SZ, pipe_size) < 0) return;
  }
  ::fcntl(descriptor_, F_SETPIPE_SZ, pipe_size);
}

Pipe::Pipe(const std::string& name) {
  std::array<int, 2> descriptors{};
  if (::pipe2(descriptors.data(), O_CLOEXEC) != 0) throw_system_error("cannot create {}", name);
  read_end = File(descriptors[0], name);
  write_end = File(descriptors[1], name);
}

uint64_t find_last_line_end(const File& file, uint64_t size) {
  Buffer block;
  while (size > 0) {
    const uint64_t start = size - std::min<uint64_t>(size, 64 * kibibyte);
    const size_t line_end = file.read_at_offset(start, size - start, block).rfind('\n');
    if (line_end != std::string_view::npos) return start + line_end + 1;
    size = start;
  }
  return 0;
}

}  // namespace runnel
