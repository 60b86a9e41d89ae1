// Writes records to stdout in large blocks of whole lines. A write blocks while the reader is slow,
// which is the only backpressure in a pipeline. On a terminal, control bytes are escaped.
#pragma once

#include <memory>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/cli/command.hpp"
#include "common/process/stage_context.hpp"
#include "common/record/record.hpp"
#include "common/stream/background_writer.hpp"
#include "common/stream/input.hpp"

namespace runnel {

struct OutputOptions {
  bool bodies_only = false;

  void add_flags(Command& command);
};

// Returns a function that writes to a duplicate of stdout. If stdout is a terminal, it escapes all
// control bytes except `allowed_controls`.
BackgroundWriter::WriteFunction make_stdout_writer(std::string_view allowed_controls = "\n\t");

// Returns `write_block` with each call reported as a wait for `description`. If stderr is a
// terminal it is unchanged: there the usual cause is a pager, whose screen a message would
// overwrite.
BackgroundWriter::WriteFunction watch_writer(StallMonitor& stalls, std::string description,
                                             BackgroundWriter::WriteFunction write_block);

inline BackgroundWriter::WriteFunction watch_stdout_writer(StallMonitor& stalls) {
  return watch_writer(stalls, std::string(next_stage_wait), make_stdout_writer());
}

// Replaces stdout with /dev/null. The reader gets its end of input once all the functions from
// make_stdout_writer() are destroyed too.
void close_stdout();

class Output {
 public:
  static constexpr size_t block_size = 128 * kibibyte;

  // Blocking output: flush_buffer() calls `write_block`.
  explicit Output(StageContext& context, OutputOptions options = {},
                  BackgroundWriter::WriteFunction write_block = make_stdout_writer())
      : context_(context), options_(options), write_block_(std::move(write_block)) {}

  // Background output: only close_stream() blocks. The caller stops writing while is_buffer_full(),
  // and calls flush_buffer() when `wakeup_fd` is notified.
  Output(StageContext& context, OutputOptions options, const EventFd& wakeup_fd,
         BackgroundWriter::WriteFunction write_block = make_stdout_writer());

  // Flushes blocking output, so that a tool that fails still writes the records it completed.
  ~Output();

  // `callback` runs before buffered records are written, to store what must precede them.
  void set_flush_callback(std::function<void()> callback) { flush_callback_ = std::move(callback); }

  // Counts `record` as passed.
  void write_record(const Record& record);
  // For a source: counts `record` as both received and passed.
  void write_new_record(const Record& record) {
    context_.counters.count_received();
    write_record(record);
  }
  void write_uncounted_record(const Record& record);
  void write_line(std::string_view text);
  void flush_buffer();
  bool is_buffer_full() const { return block_.size() >= block_size; }
  // Returns the size of all output so far, including the part that is buffered.
  uint64_t get_total_size() const { return flushed_size_ + block_.size(); }
  bool is_intact() const { return is_intact_; }  // false once a write has failed
  bool is_drained() const {
    return block_.empty() && (!background_writer_ || background_writer_->is_idle());
  }

  // Writes the buffered records and closes stdout, so that the reader gets its end of input while
  // this process continues.
  void close_stream();

  // Returns options that flush when the input is idle, and throw when stdout loses its reader.
  IdleOptions get_idle_options();

 private:
  void wait_until_drained();

  StageContext& context_;
  OutputOptions options_;
  BackgroundWriter::WriteFunction write_block_;
  std::function<void()> flush_callback_;
  const EventFd* wakeup_fd_ = nullptr;
  std::unique_ptr<BackgroundWriter> background_writer_;
  Buffer block_;
  uint64_t flushed_size_ = 0;
  bool is_intact_ = true;
};

}  // namespace runnel
