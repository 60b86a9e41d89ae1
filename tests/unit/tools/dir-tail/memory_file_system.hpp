// A FileSystem in memory, with a simulated clock. As on Linux, an open file survives a rename or an
// unlink, and a new file takes the lowest inode number that is not in use.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {

class MemoryFileSystem final : public FileSystem {
 public:
  Clock::time_point get_time() const { return Clock::time_point(elapsed_); }
  ModificationTime get_wall_time() const {
    return {elapsed_.count() / 1000, elapsed_.count() % 1000 * 1'000'000};
  }
  void advance_time(Duration duration) { elapsed_ += duration; }

  // Truncates and rewrites the file in place, or creates it.
  void write_file(const std::string& path, std::string contents) {
    std::shared_ptr<Inode>& inode = paths_[path];
    if (!inode) inode = create_inode();
    inode->contents = std::move(contents);
    advance_time(Duration(1));  // so that modification times are distinct
    inode->modification_time = get_wall_time();
  }
  void append_text(const std::string& path, const std::string& text) {
    write_file(path, (paths_.contains(path) ? paths_.at(path)->contents : "") + text);
  }
  void copy_file(const std::string& source, const std::string& destination) {
    write_file(destination, paths_.at(source)->contents);
  }
  const std::string& read_file(const std::string& path) const { return paths_.at(path)->contents; }
  void copy_modification_time(const std::string& source, const std::string& destination) {
    paths_.at(destination)->modification_time = paths_.at(source)->modification_time;
  }
  void link_file(const std::string& source, const std::string& destination) {
    paths_[destination] = paths_.at(source);
  }
  void rename_file(const std::string& source, const std::string& destination) {
    link_file(source, destination);
    remove_file(source);
  }
  void remove_file(const std::string& path) { paths_.erase(path); }
  void set_readable(const std::string& path, bool is_readable) {
    paths_.at(path)->is_readable = is_readable;
  }
  // Every read of the file then fails, even through an open descriptor.
  void set_stale(const std::string& path, bool is_stale) { paths_.at(path)->is_stale = is_stale; }
  void set_has_writer(const std::string& path) { paths_.at(path)->has_writer = true; }
  // Changes the device of all directories, as an unmount does.
  void set_directory_device(uint64_t device) { directory_device_ = device; }

  uint64_t get_inode(const std::string& path) const { return paths_.at(path)->number; }
  size_t get_open_count() const { return open_count_; }

  std::vector<FoundFile> find_files(const std::function<bool(const std::string&)>& matches) const {
    std::vector<FoundFile> files;
    for (const auto& [path, inode] : paths_) {
      if (matches(path)) files.push_back({path, get_inode_info(*inode)});
    }
    std::ranges::sort(files, {}, [](const FoundFile& file) {
      return std::tie(file.info.modification_time, file.path);
    });
    return files;
  }

  DirectoryListing list_regular_files(const std::string& directory) const override {
    const auto is_in_directory = [&](const std::string& path) {
      return std::filesystem::path(path).parent_path() == directory;
    };
    std::set<std::string> subdirectories;
    for (const auto& [path, inode] : paths_) {
      const std::filesystem::path parent = std::filesystem::path(path).parent_path();
      if (parent.parent_path() == directory) subdirectories.insert(parent);
    }
    return {find_files(is_in_directory),
            directory_device_,
            {subdirectories.begin(), subdirectories.end()}};
  }

  std::unique_ptr<ByteSource> open_file(const std::string& path) const override {
    ++open_count_;
    const auto entry = paths_.find(path);
    if (entry == paths_.end()) return nullptr;
    if (!entry->second->is_readable) throw SystemError(EACCES, "cannot open " + path);
    return std::make_unique<MemoryFile>(*this, entry->second);
  }

 private:
  struct Inode {
    uint64_t number = 0;
    uint64_t birth_time = 0;
    std::string contents;
    ModificationTime modification_time;
    bool is_readable = true;
    bool is_stale = false;
    bool has_writer = false;
  };

  class MemoryFile final : public ByteSource {
   public:
    MemoryFile(const MemoryFileSystem& file_system, std::shared_ptr<Inode> inode)
        : file_system_(file_system), inode_(std::move(inode)) {}

    FileInfo get_info() const override { return file_system_.get_inode_info(*inode_); }
    uint64_t get_birth_time() const override { return inode_->birth_time; }
    WriterState get_writer_state() const override {
      return inode_->has_writer ? WriterState::present : WriterState::absent;
    }

    std::string_view read_range(uint64_t offset, size_t max_size, Buffer& buffer) const override {
      if (inode_->is_stale) throw SystemError(ESTALE, "cannot read");
      const std::string_view contents = inode_->contents;
      buffer.clear();
      buffer.append_bytes(contents.substr(std::min<size_t>(offset, contents.size()), max_size));
      return buffer.get_view();
    }

    std::optional<uint64_t> find_data_offset() const override { return 0; }

   private:
    const MemoryFileSystem& file_system_;
    std::shared_ptr<Inode> inode_;
  };

  std::shared_ptr<Inode> create_inode() {
    uint64_t number = 1;
    while (!inodes_[number].expired()) ++number;
    auto inode = std::make_shared<Inode>(
        Inode{.number = number, .birth_time = static_cast<uint64_t>(elapsed_.count()) * 1'000'000});
    inodes_[number] = inode;
    return inode;
  }

  FileInfo get_inode_info(const Inode& inode) const {
    const bool is_linked = std::ranges::any_of(
        paths_, [&](const auto& entry) { return entry.second.get() == &inode; });
    return {.id = {.device = 1, .inode = inode.number},
            .size = inode.contents.size(),
            .modification_time = inode.modification_time,
            .is_unlinked = !is_linked};
  }

  std::map<std::string, std::shared_ptr<Inode>> paths_;
  std::map<uint64_t, std::weak_ptr<Inode>> inodes_;
  Duration elapsed_ = std::chrono::hours(24);
  uint64_t directory_device_ = 1;
  mutable size_t open_count_ = 0;
};

}  // namespace runnel::dir_tail
