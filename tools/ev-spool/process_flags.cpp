#include "tools/ev-spool/process_flags.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"

namespace runnel::ev_spool {
namespace {

// F_OFD_GETLK and F_OFD_SETLK, which glibc 2.17 does not define.
constexpr int get_lock_command = 36;
constexpr int set_lock_command = 37;

constexpr uint64_t flag_range_size = uint64_t{1} << 60;

uint64_t compute_flag_offset(ProcessFlag flag, StreamId stream) {
  return static_cast<uint64_t>(flag) * flag_range_size + stream % flag_range_size;
}

}  // namespace

ProcessFlags::ProcessFlags(const std::filesystem::path& directory)
    : directory_(directory, O_RDONLY | O_DIRECTORY) {}

void ProcessFlags::set_flag(ProcessFlag flag, StreamId stream, bool is_set) const {
  control_lock(set_lock_command, is_set ? F_RDLCK : F_UNLCK, compute_flag_offset(flag, stream), 1);
}

bool ProcessFlags::is_set(ProcessFlag flag, StreamId stream) const {
  return control_lock(get_lock_command, F_WRLCK, compute_flag_offset(flag, stream), 1) != F_UNLCK;
}

bool ProcessFlags::is_set_for_any_stream(ProcessFlag flag) const {
  return control_lock(get_lock_command, F_WRLCK, compute_flag_offset(flag, 0), flag_range_size) !=
         F_UNLCK;
}

int ProcessFlags::control_lock(int command, int type, uint64_t offset, uint64_t size) const {
  struct flock lock{};
  lock.l_type = static_cast<short>(type);
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(offset);
  lock.l_len = static_cast<off_t>(size);
  if (::fcntl(directory_.get_descriptor(), command, &lock) != 0) {
    throw_system_error("cannot lock a byte range of {}", directory_.get_name());
  }
  return lock.l_type;
}

}  // namespace runnel::ev_spool
