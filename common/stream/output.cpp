#include "common/stream/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/pipe_writer.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/log/terminal.hpp"

namespace runnel {

BackgroundWriter::WriteFunction make_stdout_writer(std::string_view allowed_controls) {
  const auto writer =
      std::make_shared<PipeWriter>(File::duplicate_descriptor(STDOUT_FILENO, "stdout"));
  if (::isatty(STDOUT_FILENO) == 1) {
    const std::string erase_sequence(terminal::get_erase_sequence(STDOUT_FILENO));
    return [writer, allowed_controls, erase_sequence](std::string_view block) {
      writer->write_bytes(erase_sequence + escape_unprintable(block, allowed_controls));
    };
  }
  return [writer](std::string_view block) { writer->write_bytes(block); };
}

BackgroundWriter::WriteFunction watch_writer(StallMonitor& stalls, std::string description,
                                             BackgroundWriter::WriteFunction write_block) {
  if (::isatty(STDERR_FILENO) == 1) return write_block;
  return [stall = std::make_shared<StallWatch>(stalls), description = std::move(description),
          write_block = std::move(write_block)](std::string_view block) {
    stall->begin_wait(description);
    write_block(block);
    stall->end_wait();
  };
}

void close_stdout() { ::dup2(File("/dev/null", O_RDONLY).get_descriptor(), STDOUT_FILENO); }

void OutputOptions::add_flags(Command& command) {
  command.add_switch("-r,--raw-output", "Write bodies only, one per line", bodies_only);
}

Output::Output(StageContext& context, OutputOptions options, const EventFd& wakeup_fd,
               BackgroundWriter::WriteFunction write_block)
    : context_(context),
      options_(options),
      wakeup_fd_(&wakeup_fd),
      background_writer_(std::make_unique<BackgroundWriter>(std::move(write_block), wakeup_fd)) {}

Output::~Output() {
  try {
    flush_callback_ = nullptr;  // what it refers to may be destroyed already
    if (!background_writer_) flush_buffer();
  } catch (const std::exception&) {
    log::write_message(log::Level::debug, "cannot write the buffered records at exit");
  }
}

void Output::write_record(const Record& record) {
  context_.counters.count_passed(record.get_error());
  context_.control.taps.offer_record(TapSide::output, record);
  write_uncounted_record(record);
}

void Output::write_uncounted_record(const Record& record) {
  if (options_.bodies_only) return write_line(record.get_body());
  record.write_json(block_);
  if (is_buffer_full()) flush_buffer();
}

void Output::write_line(std::string_view text) {
  block_.append_bytes(text);
  block_.append_bytes('\n');
  if (is_buffer_full()) flush_buffer();
}

void Output::flush_buffer() {
  if (flush_callback_) flush_callback_();
  const uint64_t total_size = get_total_size();
  if (background_writer_) {
    background_writer_->try_submit_block(block_);
    flushed_size_ = total_size - block_.size();
    return;
  }
  // A failed write may have ended inside a line, and further output would be joined to that line.
  if (!block_.empty() && std::exchange(is_intact_, false)) {
    write_block_(block_.get_view());
    is_intact_ = true;
  }
  block_.clear();
  flushed_size_ = total_size;
}

// Only for background output.
void Output::wait_until_drained() {
  const ShutdownToken& shutdown = context_.shutdown;
  for (; !is_drained(); flush_buffer()) {
    if (shutdown.is_past_deadline(ShutdownPhase::pipeline)) {
      throw TemporaryError(
          "cannot write the last records: the next stage did not read stdout in time after the "
          "stop signal (--stop-timeout={})",
          format_duration(shutdown.get_timeout()));
    }
    shutdown.wait_for_descriptor(wakeup_fd_->get_descriptor(), never, ShutdownPhase::pipeline);
    wakeup_fd_->reset_counter();
  }
}

void Output::close_stream() {
  flush_buffer();
  if (!is_drained()) wait_until_drained();
  background_writer_.reset();
  write_block_ = nullptr;
  close_stdout();
}

IdleOptions Output::get_idle_options() {
  return {.idle_callback = [this] { flush_buffer(); }, .watch_stdout = true};
}

}  // namespace runnel
