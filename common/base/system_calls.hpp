// The Linux system calls that glibc 2.17 has no wrapper for. Except for read_extended_status(),
// each returns -1 and sets errno on failure, like the call itself.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace runnel {

pid_t get_thread_id();

// getrandom(2)
ssize_t read_random_bytes(void* bytes, size_t size);

// memfd_create(2). The descriptor is closed on exec.
int create_memory_file(const char* name);

// renameat2(2) with RENAME_NOREPLACE. A file system without it fails with EINVAL or ENOSYS.
int rename_if_absent(const char* source_path, const char* target_path);

// renameat2(2) with RENAME_EXCHANGE.
int exchange_paths(const char* first_path, const char* second_path);

// What statx(2) adds to stat(2). A field is zero if the kernel or the file system lacks it.
struct ExtendedStatus {
  uint64_t birth_nanoseconds = 0;  // since the epoch
  uint64_t mount_id = 0;
  bool is_encrypted = false;
};

// `path` is relative to `descriptor`. If it is empty, reads the status of `descriptor` itself.
ExtendedStatus read_extended_status(int descriptor, const char* path = "");

}  // namespace runnel
