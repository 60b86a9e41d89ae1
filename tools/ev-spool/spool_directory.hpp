// The files in a spool's directory, which one reader and any number of writers share:
//
//   lock                    every process has a shared flock, which excludes those of release 0.2.0
//   reader.lock             the reader has an exclusive flock
//   state                   see spool_state.hpp; read and replaced under a flock on the directory
//   state.spare             the previous state, whose blocks the next one reuses on a full disk
//   NUMBER-STREAM.segment   see frame.hpp; NUMBER.segment in version 1
//   damaged/                quarantined bytes that belong to no valid frame
//
// A writer lists a segment in the state before it appends a frame. A segment stays listed until
// after its file is removed. So a missing file is a loss, and an unlisted one is undelivered.
#pragma once

#include <filesystem>
#include <functional>

#include "common/base/file.hpp"
#include "common/process/stall.hpp"
#include "tools/ev-spool/process_flags.hpp"
#include "tools/ev-spool/spool_state.hpp"

namespace runnel::ev_spool {

class SpoolDirectory {
 public:
  enum class Access {
    inspect,  // changes no file
    store,
    deliver,  // and store; throws TemporaryError if another process delivers
  };

  SpoolDirectory(std::filesystem::path path, Access access, StallMonitor& stalls);

  const std::filesystem::path& get_path() const { return path_; }
  Access get_access() const { return access_; }
  const ProcessFlags& get_flags() const { return flags_; }

  // Returns the state as of the last refresh_state() or update_state().
  const SpoolState& get_state() const { return state_; }
  // Loads the changes of other processes, and closes the segments of writers that have died.
  void refresh_state();
  // Applies `modify_state` to the current state, saves the result if it differs, and removes the
  // files of delivered segments. After a DiskFullError the change may be undone: apply it again.
  void update_state(const std::function<void(SpoolState&)>& modify_state);

  std::filesystem::path get_segment_path(SegmentId id, uint64_t version = 2) const;
  // Returns a closed File if the segment does not exist.
  File open_segment(SegmentId id, uint64_t version = 2) const;
  // Returns the size of the undelivered segments.
  uint64_t measure_total_size() const;
  // Returns the incoming positions that writers other than `own_stream` have synced since their
  // last update of the state.
  Positions scan_incoming_positions(StreamId own_stream) const;

 private:
  void synchronize_state();
  bool has_state_file_changed() const;
  bool has_dead_writer() const;
  bool is_writer_running(StreamId stream) const;
  void load_state();
  void adopt_unlisted_segments(std::optional<uint64_t> acked_position_v1);
  void recover_dead_writers();
  void recover_segment(SegmentId id, SegmentEntry& entry);
  void remove_delivered_files() const;
  void save_state();

  std::filesystem::path path_;
  Access access_;
  File shared_lock_;
  File reader_lock_;
  ProcessFlags flags_;
  StallWatch lock_watch_;
  SpoolLocation location_;
  uint64_t fallback_id_;  // the source id if none is stored
  SpoolState state_;
  std::optional<std::string> file_contents_;  // as last read or written; empty if there is no file
};

}  // namespace runnel::ev_spool
