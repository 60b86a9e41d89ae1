#include "tools/dir-tail/bytes/posix_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/base/system_calls.hpp"

namespace runnel::dir_tail {
namespace {

// The file system types that the headers of Linux 3.10 do not have.
constexpr uint32_t cifs_magic = 0xFF534D42;
constexpr uint32_t smb2_magic = 0xFE534D42;
constexpr uint32_t ceph_magic = 0x00C36400;
constexpr uint32_t fuse_magic = 0x65735546;

// Followed files leave these for scans, checkpoints and ack connections.
constexpr rlim_t reserved_descriptor_count = 12;

// The kernel assigns the lowest free number, so a high one shows that few are left.
bool has_reserved_descriptor(const File& file) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.get_descriptor()) + reserved_descriptor_count >= limit.rlim_cur;
}

}  // namespace

FileInfo to_file_info(const struct stat& status) {
  return {.id = {status.st_dev, status.st_ino},
          .size = static_cast<uint64_t>(status.st_size),
          .modification_time = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          .is_unlinked = status.st_nlink == 0};
}

bool is_network_file_system(const std::string& path) {
  constexpr std::array<uint32_t, 7> types{NFS_SUPER_MAGIC, cifs_magic, smb2_magic,     ceph_magic,
                                          fuse_magic,      V9FS_MAGIC, AFS_SUPER_MAGIC};
  struct statfs status{};
  return ::statfs(path.c_str(), &status) == 0 &&
         std::ranges::count(types, static_cast<uint32_t>(status.f_type)) > 0;
}

PosixFile::PosixFile(std::string path, DescriptorPool& pool)
    : path_(std::move(path)),
      pool_(pool),
      file_(open_path()),
      id_(to_file_info(file_.get_status()).id),
      birth_time_(read_extended_status(file_.get_descriptor()).birth_nanoseconds) {
  pool_entry_ = pool_.insert(pool_.end(), this);
}

File PosixFile::open_path() const {
  for (;;) {
    // O_NONBLOCK, because the path may have been replaced by a FIFO since the scan.
    File file(path_, O_RDONLY | O_NONBLOCK);
    // Otherwise each read of a grown file dirties its inode. Only the owner and root may set this.
    ::fcntl(file.get_descriptor(), F_SETFL, O_NONBLOCK | O_NOATIME);
    if (!has_reserved_descriptor(file)) return file;
    if (!release_other_descriptor()) throw SystemError(EMFILE, "cannot open " + path_);
  }
}

// A renamed file must be searched for, and may not be found, so it is the last choice. A deleted
// file keeps its descriptor, which is the only way to its bytes.
bool PosixFile::release_other_descriptor() const {
  const PosixFile* renamed_file = nullptr;
  for (size_t count = pool_.size(); count > 0; --count) {
    const PosixFile& oldest_file = *pool_.front();
    struct stat status{};
    if (::stat(oldest_file.path_.c_str(), &status) == 0 &&
        to_file_info(status).id == oldest_file.id_) {
      oldest_file.release_descriptor();
      return true;
    }
    if (renamed_file == nullptr && ::fstat(oldest_file.file_.get_descriptor(), &status) == 0 &&
        status.st_nlink > 0) {
      renamed_file = &oldest_file;
    }
    pool_.splice(pool_.end(), pool_, pool_.begin());
  }
  if (renamed_file != nullptr) renamed_file->release_descriptor();
  return renamed_file != nullptr;
}

void PosixFile::release_descriptor() const {
  if (!file_) return;
  pool_.erase(pool_entry_);
  file_ = File();
}

const File& PosixFile::acquire_file() const {
  if (file_) {
    pool_.splice(pool_.end(), pool_, pool_entry_);
    return file_;
  }
  File file = open_path();
  if (to_file_info(file.get_status()).id != id_ ||
      read_extended_status(file.get_descriptor()).birth_nanoseconds != birth_time_)
    throw SystemError(ENOENT, "cannot reopen " + path_);
  file_ = std::move(file);
  pool_entry_ = pool_.insert(pool_.end(), this);
  return file_;
}

// The kernel grants a read lease only if there is no writer, and only to the file's owner. An open
// during the lease sends a signal, so that is set to one which is ignored by default.
WriterState PosixFile::get_writer_state() const {
  const int descriptor = acquire_file().get_descriptor();
  if (::fcntl(descriptor, F_SETSIG, SIGURG) != 0) return WriterState::unknown;
  if (::fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0)
    return errno == EAGAIN && !is_network_file_system(path_) ? WriterState::present
                                                             : WriterState::unknown;
  ::fcntl(descriptor, F_SETLEASE, F_UNLCK);
  return WriterState::absent;
}

std::optional<uint64_t> PosixFile::find_data_offset() const {
  const off_t offset = ::lseek(acquire_file().get_descriptor(), 0, SEEK_DATA);
  if (offset < 0 && errno == ENXIO) return std::nullopt;
  return std::max<off_t>(offset, 0);  // 0 if the file system lacks SEEK_DATA
}

}  // namespace runnel::dir_tail
