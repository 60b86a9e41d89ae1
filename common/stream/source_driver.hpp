// The event loop and the shutdown sequence of a source. The driver owns the output, the AckTracker
// and the checkpoint timer. The tool implements Source, and Checkpointer if it can replay records.
//
//   driver.run_event_loop();   // until the source is done or a shutdown is requested
//   driver.drain_output();     // optional: keeps iterating while a slow reader catches up
//   driver.finish_output();    // closes stdout, waits for the last acks, saves the last checkpoint
//
// An iteration applies new acks, saves a checkpoint if one is due, calls Source::read_input(), and
// then waits. So a checkpoint covers only acknowledged records, and precedes the records of its
// iteration. An exception from the source passes through unchanged, and no checkpoint follows it.
#pragma once

#include <optional>

#include "common/base/clock.hpp"
#include "common/base/event_fd.hpp"
#include "common/delivery/ack_tracker.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"

namespace runnel {

// What the driver waits for between two calls of Source::read_input(). An ack, a completed write or
// a shutdown request also ends the wait, and it throws BrokenPipeError if stdout has no reader.
struct WaitRequest {
  // As `deadline`: checks the descriptors without blocking.
  static constexpr Clock::time_point immediately{};

  int descriptor = -1;  // stays open while the driver iterates; -1 for none
  Clock::time_point deadline = never;
  double fill_ratio = 0;   // as for Linger::end_round()
  bool may_linger = true;  // if false, `descriptor` is polled even under load
};

class Source {
 public:
  virtual ~Source() = default;

  // Writes a bounded number of records to the driver's output. It is called in every iteration,
  // even while Output::is_buffer_full(). Returns nullopt to start the next iteration at once.
  virtual std::optional<WaitRequest> read_input() = 0;

  // Called after a wait that found WaitRequest::descriptor readable.
  virtual void handle_readable_input() {}

  // Returns whether the source has written its last record. Checked before each iteration.
  virtual bool is_done() = 0;
};

enum class CheckpointReason { timer, end_of_output };

// The part of a replayable source that turns acks into stored positions.
class Checkpointer {
 public:
  virtual ~Checkpointer() = default;

  // Updates the acknowledged positions in memory. `acks` may be empty.
  virtual void apply_acks(const Positions& acks) = 0;

  // Returns the minimum time from the end of one timed checkpoint to the next, or nullopt if none
  // is needed now. Called after apply_acks(), also while finish_output() waits for acks.
  virtual std::optional<Duration> get_checkpoint_interval() const = 0;

  // Stores the acknowledged positions. The `end_of_output` call comes even if nothing has changed.
  virtual void save_checkpoint(CheckpointReason reason) = 0;

  // Called when a sink has requested a report, after the acks that preceded the request are
  // applied.
  virtual BacklogReport build_backlog_report() = 0;

  // Called before buffered records are written, to store what their replay depends on.
  virtual void prepare_output() {}

  // Called at each wakeup of finish_output(), after apply_acks(), for a source that must keep a
  // session alive. The output is closed by then.
  virtual void poll_during_shutdown() {}
};

class SourceDriver {
 public:
  enum class OutputMode {
    blocking,    // a write waits for the reader of stdout
    background,  // a thread writes, so that the source keeps running while the reader is slow
  };

  // Neither this nor enable_acks() calls its argument, which may still be under construction.
  SourceDriver(StageContext& context, Source& source, OutputOptions options, OutputMode mode);
  SourceDriver(const SourceDriver&) = delete;

  // Opens the ack socket. Call it at most once, before the first iteration.
  void enable_acks(Checkpointer& checkpointer);

  // Under load, the driver then ignores WaitRequest::descriptor for up to `max_delay` at a time. It
  // does nothing if stdout is a terminal.
  void enable_linger(Duration max_delay);
  // `descriptor` ends the delay when it is readable. handle_readable_input() must drain it.
  void add_urgent_descriptor(int descriptor);
  Linger& get_linger() { return linger_; }
  // Returns whether WaitRequest::descriptor is being ignored, or its latest input had to wait.
  bool is_input_delayed() const { return is_ignoring_input_ || was_input_delayed_; }
  // For a source that waits inside read_input(), and so begins its rounds itself.
  void end_round(double fill_ratio);

  Output& get_output() { return output_; }
  // Once this is true, the output must be neither written nor flushed.
  bool is_output_closed() const { return is_output_closed_; }

  // Requires enable_acks().
  AckTracker& get_ack_tracker() { return *ack_tracker_; }

  // For a source that waits inside read_input(). The descriptor becomes readable at an ack or a
  // completed write, and the driver resets it. Requires enable_acks() or OutputMode::background.
  const EventFd& get_wakeup_fd() const { return *wakeup_fd_; }

  // The timer starts expired. A source calls this after a checkpoint that it saves by itself, or to
  // delay the first one.
  void restart_checkpoint_timer() { checkpoint_time_ = Clock::now(); }

  // Iterates until Source::is_done() or a shutdown request. The output is flushed before each wait
  // that can block.
  void run_event_loop();

  // Iterates until all output is written or a shutdown is requested.
  void drain_output();

  // Requests a commit, and applies acks until all records are acknowledged, the sink disconnects or
  // `deadline` passes. It saves no checkpoint. The source may call it from any callback except
  // apply_acks().
  void wait_for_acks(Clock::time_point deadline);

  // Writes the remaining output. With acks it then closes stdout, waits for the last acks and saves
  // the last checkpoint. Throws TemporaryError if the reader or the sink does not finish in time.
  void finish_output();

 private:
  void run_iteration();
  void process_acks(const Positions& acks);
  void wait_for_events(WaitRequest request);

  StageContext& context_;
  Source& source_;
  Checkpointer* checkpointer_ = nullptr;
  std::optional<EventFd> wakeup_fd_;
  std::optional<AckTracker> ack_tracker_;
  Output output_;
  Poller poller_;
  Linger linger_;
  int urgent_descriptor_ = -1;
  int polled_descriptor_ = -1;
  bool may_be_notified_ = true;  // false if the last wait found wakeup_fd_ not readable
  bool is_ignoring_input_ = false;
  bool was_input_delayed_ = false;
  bool is_output_closed_ = false;
  Clock::time_point checkpoint_time_ = Clock::time_point::min();
};

}  // namespace runnel
