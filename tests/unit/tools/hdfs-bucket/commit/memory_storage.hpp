// An in-memory Storage that can inject a fault at any step of any call.
#pragma once

#include <functional>
#include <set>
#include <utility>

#include "common/storage/file_system_storage.hpp"

namespace runnel::hdfs_bucket {

// upload_file() reads no file: the contents of an upload are the text of its local path.
class MemoryStorage : public FileSystemStorage {
 public:
  using Files = std::map<std::string, std::string>;

  // copy_then_delete moves a file in two steps, as NFS or an object store does.
  enum class MoveMode { atomic_rename, copy_then_delete };

  // `hook` is called before and after each step takes effect. It may block, or throw.
  MemoryStorage(Files& files, std::function<void()> hook,
                MoveMode move_mode = MoveMode::atomic_rename)
      : files_(files), hook_(std::move(hook)), move_mode_(move_mode) {}

  std::string format_location(const std::string& path) const override { return path; }
  void create_directory(const std::string& path) override {
    // Only these directories carry state. Each is stored like an empty file.
    apply_effect([&] { return path.starts_with("_runnel/applied/") && files_[path].empty(); });
  }
  // It calls no hook, because no writer changes the attributes.
  std::optional<DirectoryAttributes> get_directory_attributes(const std::string& path) override {
    const auto found = directory_attributes.find(path);
    return found == directory_attributes.end() ? std::nullopt : std::optional(found->second);
  }
  void upload_file(const std::filesystem::path& local_path, const std::string& path,
                   FileAccess /*access*/) override {
    write_file(path, local_path.native());
  }
  void write_file(const std::string& path, std::string_view contents) override {
    throw_if_refused(path);
    // Neither a hard link nor an object store can copy a part of a file that is later completed.
    const bool is_whole = move_mode_ == MoveMode::copy_then_delete && path.ends_with(".ref");
    const size_t first_size = is_whole ? contents.size() : contents.size() / 2;
    apply_effect([&] { return files_.emplace(path, contents.substr(0, first_size)); });
    const bool is_written = apply_effect(
        [&] { return files_.contains(path) && !files_[path].assign(contents).empty(); });
    if (!is_written) throw RetryableError("{} was deleted during the write", path);
  }
  std::optional<uint64_t> get_file_size(const std::string& path) override {
    const auto contents = read_file_if_exists(path);
    return contents ? std::optional<uint64_t>(contents->size()) : std::nullopt;
  }
  std::optional<std::string> read_file_if_exists(const std::string& path) override {
    return apply_effect(
        [&] { return files_.contains(path) ? std::optional(files_.at(path)) : std::nullopt; });
  }
  Listing list_files(const std::string& directory) override {
    return apply_effect([&] {
      Listing listing;
      for (auto file = files_.lower_bound(directory);
           file != files_.end() && file->first.starts_with(directory); ++file) {
        listing[file->first.substr(directory.size() + 1)] = file->second.size();
      }
      return listing;
    });
  }
  void remove_file(const std::string& path) override {
    apply_effect([&] { return files_.erase(path); });
  }

  std::map<std::string, DirectoryAttributes> directory_attributes;
  std::set<std::string> read_only_directories;

 private:
  void throw_if_refused(const std::string& path) const {
    if (read_only_directories.contains(get_parent_path(path))) {
      throw PathRefusedError("{}: permission denied", path);
    }
  }

  bool move_if_absent(const std::string& source_path, const std::string& target_path) override {
    throw_if_refused(target_path);
    const auto copy_file = [&] {
      return files_.contains(source_path) &&
             files_.emplace(target_path, files_.at(source_path)).second;
    };
    if (move_mode_ == MoveMode::atomic_rename) {
      return apply_effect([&] { return copy_file() && files_.erase(source_path) == 1; });
    }
    const bool is_copied = apply_effect(copy_file);
    if (is_copied) remove_file(source_path);
    return is_copied;
  }

  template <class Effect>
  std::invoke_result_t<Effect> apply_effect(Effect effect) {
    hook_();
    auto result = effect();
    hook_();
    return result;
  }

  Files& files_;
  std::function<void()> hook_;
  MoveMode move_mode_;
};

}  // namespace runnel::hdfs_bucket
