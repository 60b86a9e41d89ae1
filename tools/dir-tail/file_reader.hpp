// Reads the followed files, and writes their records. It visits only the files that have changed,
// or that await a timer, so its cost does not depend on the number of idle files.
#pragma once

#include <functional>
#include <set>

#include "tools/dir-tail/reading/read_scheduler.hpp"
#include "tools/dir-tail/rotation/file_registry.hpp"
#include "tools/dir-tail/tailer.hpp"

namespace runnel::dir_tail {

class FileReader {
 public:
  using BlockHandler = std::function<void(const EventBlock&, const FileCheckpoint&)>;

  FileReader(StageContext& context, const TailOptions& options, EventDecoder& decoder,
             FileRegistry& registry, BlockHandler handle_block);

  // Call it after each update of the registry.
  void prepare_all_files();
  void prepare_file(TailedFile& file);
  // Prepares the files that inotify does not report on, if that is due.
  void poll_files(Clock::time_point now);
  Clock::time_point get_next_poll_time() const { return next_poll_time_; }

  bool has_work() const { return !scheduler_.empty(); }
  // Requires has_work().
  void read_next_block();

  // Each returns whether its condition has occurred since the last call.
  bool take_scan_request() { return std::exchange(needs_scan_, false); }
  bool take_unsaved_change() { return std::exchange(has_unsaved_change_, false); }

 private:
  void read_block(TailedFile& file);
  void finish_file(TailedFile& file);
  bool may_be_written(const TailedFile& file) const;
  void suspend_file(TailedFile& file, const SystemError& error);
  void schedule_poll(TailedFile& file);

  const TailOptions& options_;
  ReadOptions read_options_;
  FileRegistry& registry_;
  BlockHandler handle_block_;
  StallWatch stall_;               // a read blocks while a network mount is down
  std::string stall_description_;  // reused, so that a read allocates no memory
  ReadScheduler scheduler_;
  std::set<TailedFile*> polled_files_;
  Clock::time_point next_poll_time_ = never;
  bool needs_scan_ = false;
  bool has_unsaved_change_ = false;
  EventBlock block_;
};

}  // namespace runnel::dir_tail
