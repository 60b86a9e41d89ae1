#include "common/base/system_calls.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace runnel {
namespace {

// The kernel's ABI, which the headers of Linux 3.10 do not have.
#ifdef __NR_statx
constexpr long statx_number = __NR_statx;
#elif defined(__x86_64__)
constexpr long statx_number = 332;
#elif defined(__aarch64__)
constexpr long statx_number = 291;
#endif
constexpr unsigned rename_no_replace_flag = 1;
constexpr unsigned rename_exchange_flag = 2;
constexpr unsigned memfd_close_on_exec_flag = 1;
constexpr uint32_t statx_birth_time_mask = 0x800;
constexpr uint32_t statx_mount_id_mask = 0x1000;
constexpr uint64_t statx_encrypted_attribute = 0x800;

struct StatxBuffer {
  uint32_t mask;
  uint64_t attributes;
  std::array<char, 64> unused_before_birth_time;
  int64_t birth_seconds;
  uint32_t birth_nanoseconds;
  std::array<char, 52> unused_before_mount_id;
  uint64_t mount_id;
  std::array<char, 104> unused_tail;
};
static_assert(offsetof(StatxBuffer, attributes) == 0x08 &&
              offsetof(StatxBuffer, birth_seconds) == 0x50 &&
              offsetof(StatxBuffer, mount_id) == 0x90 && sizeof(StatxBuffer) == 0x100);

int rename_with_flag(const char* source_path, const char* target_path, unsigned flag) {
  return static_cast<int>(
      ::syscall(SYS_renameat2, AT_FDCWD, source_path, AT_FDCWD, target_path, flag));
}

}  // namespace

pid_t get_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

ssize_t read_random_bytes(void* bytes, size_t size) {
  return ::syscall(SYS_getrandom, bytes, size, 0);
}

int create_memory_file(const char* name) {
  return static_cast<int>(::syscall(SYS_memfd_create, name, memfd_close_on_exec_flag));
}

int rename_if_absent(const char* source_path, const char* target_path) {
  return rename_with_flag(source_path, target_path, rename_no_replace_flag);
}

int exchange_paths(const char* first_path, const char* second_path) {
  return rename_with_flag(first_path, second_path, rename_exchange_flag);
}

ExtendedStatus read_extended_status(int descriptor, const char* path) {
  StatxBuffer buffer{};
  if (::syscall(statx_number, descriptor, path, AT_EMPTY_PATH,
                statx_birth_time_mask | statx_mount_id_mask, &buffer) != 0) {
    return {};
  }
  ExtendedStatus status{.is_encrypted = (buffer.attributes & statx_encrypted_attribute) != 0};
  if ((buffer.mask & statx_birth_time_mask) != 0) {
    status.birth_nanoseconds =
        static_cast<uint64_t>(buffer.birth_seconds) * 1'000'000'000 + buffer.birth_nanoseconds;
  }
  if ((buffer.mask & statx_mount_id_mask) != 0) status.mount_id = buffer.mount_id;
  return status;
}

}  // namespace runnel
