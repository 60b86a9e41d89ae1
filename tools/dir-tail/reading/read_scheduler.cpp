#include "tools/dir-tail/reading/read_scheduler.hpp"

#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {
namespace {

// `files` is a multimap whose values are files.
bool starts_with_archive(const auto& files) {
  return !files.empty() && files.begin()->second->get_archive() != nullptr;
}

}  // namespace

void ReadScheduler::add_file(TailedFile& file) {
  if (!file.has_work() || !files_.insert(&file).second) return;
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const bool is_current = file.is_current();
  // A file that still grows may be a separate log, such as node-1 beside node-2.
  const std::string_view log_name = !is_current && file.is_still_growing()
                                        ? std::string_view(checkpoint.path)
                                        : remove_rotation_suffix(checkpoint.get_log_path());
  auto entry = logs_by_name_.find(log_name);
  if (entry == logs_by_name_.end()) {
    Log& log = logs_.emplace_back(Log{std::string(log_name)});
    entry = logs_by_name_.emplace(log.name, &log).first;
  }
  const auto [date_digits, number] = parse_rotation_suffix(checkpoint.path);
  entry->second->files.emplace(Rank{is_current, date_digits, checkpoint.modification_time, -number},
                               &file);
}

void ReadScheduler::remove_all_files() {
  files_.clear();
  for (Log& log : logs_) log.files.clear();
}

ReadScheduler::Log& ReadScheduler::select_next_log() {
  if (archive_log_ != nullptr && !starts_with_archive(archive_log_->files)) archive_log_ = nullptr;
  // The logs that wait to read an archive keep their order.
  for (auto log = logs_.begin();;) {
    if (log->files.empty()) {
      logs_by_name_.erase(log->name);
      log = logs_.erase(log);
    } else if (archive_log_ != nullptr && archive_log_ != &*log &&
               starts_with_archive(log->files)) {
      ++log;
    } else {
      logs_.splice(logs_.end(), logs_, log);
      return *log;
    }
  }
}

void ReadScheduler::run_turn(const std::function<void(TailedFile&)>& read_block) {
  Log& log = select_next_log();
  auto& files = log.files;
  if (starts_with_archive(files)) archive_log_ = &log;
  TailedFile& file = *files.begin()->second;
  if (file.has_work()) read_block(file);
  if (file.has_work()) return;
  files_.erase(&file);
  files.erase(files.begin());
}

}  // namespace runnel::dir_tail
