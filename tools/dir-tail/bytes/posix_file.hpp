// A file that is read through system calls. If there are more files than descriptors, the least
// recently used ones release theirs, and are opened again by their paths when they are read.
#pragma once

#include <list>

#include "common/base/file.hpp"
#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

FileInfo to_file_info(const struct stat& status);

// On such a file system, inotify and leases do not show what other machines do.
bool is_network_file_system(const std::string& path);

class PosixFile final : public ByteSource {
 public:
  // The files that have a descriptor, least recently used first.
  using DescriptorPool = std::list<const PosixFile*>;

  // `pool` must outlive the file.
  PosixFile(std::string path, DescriptorPool& pool);
  PosixFile(const PosixFile&) = delete;
  ~PosixFile() override { release_descriptor(); }

  FileInfo get_info() const override { return to_file_info(acquire_file().get_status()); }
  uint64_t get_birth_time() const override { return birth_time_; }
  WriterState get_writer_state() const override;
  std::string_view read_range(uint64_t offset, size_t max_size, Buffer& buffer) const override {
    return acquire_file().read_at_offset(offset, max_size, buffer);
  }
  std::optional<uint64_t> find_data_offset() const override;
  void set_path(const std::string& path) override { path_ = path; }

 private:
  const File& acquire_file() const;
  File open_path() const;
  bool release_other_descriptor() const;
  void release_descriptor() const;

  std::string path_;
  DescriptorPool& pool_;
  mutable File file_;
  mutable DescriptorPool::iterator pool_entry_;  // valid while `file_` is open
  FileId id_;
  uint64_t birth_time_;
};

}  // namespace runnel::dir_tail
