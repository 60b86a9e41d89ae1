// Reads stdin into a SpoolWriter. Records without cursors that it reads and cannot store are
// reported as lost; their sources replay the others.
#pragma once

#include "common/delivery/path_probe.hpp"
#include "common/stream/record_reader.hpp"
#include "tools/ev-spool/spool.hpp"
#include "tools/ev-spool/spool_writer.hpp"
#include "tools/ev-spool/sync_schedule.hpp"

namespace runnel::ev_spool {

class SpoolInput {
 public:
  SpoolInput(StageContext& context, const SpoolOptions& options, SpoolDirectory& directory)
      : context_(context),
        directory_(directory),
        reader_(context, options.reader),
        probe_barrier_(options.reader.plain_lines ? listen_for_path_probes() : File()),
        writer_(context, directory, options.get_max_size(),
                std::max(options.linger, busy_sync_delay)),
        sync_schedule_(options.linger) {}

  SpoolWriter& get_writer() { return writer_; }
  bool has_ended() const { return has_ended_; }
  bool can_read() const { return !has_ended_ && !writer_.is_paused(); }
  // Returns whether all input is stored, and the stream is closed.
  bool is_finished() const { return is_finished_; }

  // Processes the writer's events, and closes its stream once all input is stored.
  void process_events();
  // Requires can_read(). The wait for a block also ends at the writer's deadline. If an idle input
  // is due to be synced, that precedes the call of `idle_options.idle_callback`.
  void read_block(IdleOptions idle_options);

  // Stores the input until is_finished(). After a shutdown request it ignores --max-size, and
  // throws if the disk stays full.
  void store_all_input();
  // Stores the input that is already in the pipe, ignoring --max-size.
  void store_available_input();
  // Returns whether a shutdown can wait no longer for disk space.
  bool is_past_storage_deadline();
  // Counts the rest of the input, reports the loss and throws.
  [[noreturn]] void abandon_input();

  // Calls `run_stage`. If that throws, stores the records that were read, or reports their loss.
  void run_guarded(const std::function<void()>& run_stage);

 private:
  void sync_idle_input();
  void report_unstored_records(std::string_view cause);

  StageContext& context_;
  SpoolDirectory& directory_;
  RecordReader reader_;
  File probe_barrier_;  // precedes the writer, whose AckSender would take the address
  SpoolWriter writer_;
  SyncSchedule sync_schedule_;
  bool has_ended_ = false;
  bool is_finished_ = false;
  uint64_t discarded_count_ = 0;  // of records without cursors
};

}  // namespace runnel::ev_spool
