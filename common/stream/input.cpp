#include "common/stream/input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/pipe_writer.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

constexpr size_t block_size = 128 * kibibyte;  // small enough to stay in the CPU cache

}  // namespace

// With O_NONBLOCK, a FIFO that has no writer is awaited like other input, and not inside open(2).
Input::Input(StageContext& context, const std::string& path)
    : context_(context),
      file_(path == "-" ? File::duplicate_descriptor(STDIN_FILENO, "stdin")
                        : File(path, O_RDONLY | O_NONBLOCK)),
      is_terminal_(::isatty(file_.get_descriptor()) == 1),
      is_regular_file_(S_ISREG(file_.get_status().st_mode)) {
  file_.grow_pipe_buffer();
  announce_copying_reader(file_);
  if (is_terminal_) {
    log::info("waiting for input from the keyboard; end it with Ctrl-D, or see --help");
  }
}

uint64_t Input::get_regular_file_size(const std::string& path) {
  struct stat status{};
  const bool is_stdin = path == "-";
  const int result = is_stdin ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode)) return 0;
  return status.st_size -
         (is_stdin ? std::min(::lseek(STDIN_FILENO, 0, SEEK_CUR), status.st_size) : 0);
}

// The watched descriptors change at most a few times in a run, so the poller is then replaced.
void Input::configure_poller(const IdleOptions& idle_options) {
  if (poller_ && idle_options.wakeup_fd == polled_wakeup_fd_ &&
      idle_options.watch_stdout == is_watching_stdout_) {
    return;
  }
  polled_wakeup_fd_ = idle_options.wakeup_fd;
  is_watching_stdout_ = idle_options.watch_stdout;
  poller_.emplace().add_descriptor(file_.get_descriptor());
  poller_->add_descriptor(polled_wakeup_fd_);
  poller_->watch_shutdown(context_.shutdown);
  if (is_watching_stdout_) poller_->watch_stdout();
}

// Returns false if the wait ends for another reason.
bool Input::wait_until_readable(const IdleOptions& idle_options) {
  configure_poller(idle_options);
  const ShutdownToken& shutdown = context_.shutdown;
  const int descriptor = file_.get_descriptor();
  if (!shutdown.is_requested() && poller_->poll_events().is_readable(descriptor)) return true;
  if (idle_options.idle_callback) idle_options.idle_callback();
  if (shutdown.is_requested() && is_regular_file_) {
    throw FatalError("stopped by a signal before the end of {}", get_name());
  }
  if (shutdown.is_requested() && is_terminal_) {
    is_at_end_ = true;
    return false;
  }
  wakeup_throttle_.throttle_wakeups();
  const Clock::time_point deadline =
      std::min(idle_options.deadline, shutdown.get_deadline(ShutdownPhase::pipeline));
  if (poller_->wait_until(deadline).is_readable(descriptor)) return true;
  if (shutdown.is_past_deadline(ShutdownPhase::pipeline)) {
    throw TemporaryError(
        "{} did not end after the stop signal (--stop-timeout={}); signal the whole pipeline",
        get_name(), format_duration(shutdown.get_timeout()));
  }
  return false;
}

void Input::read_from_file(Buffer& destination) {
  char* const begin = destination.reserve_bytes(block_size);
  const size_t size = file_.read_bytes(begin, block_size);
  destination.set_end(begin + size);
  is_at_end_ = size == 0;
  if (is_regular_file_) context_.progress.read_size += size;
}

void Input::read_block(const IdleOptions& idle_options) {
  if (decompressor_) return decompress_block(idle_options);
  if (!wait_until_readable(idle_options)) return;
  if (is_format_known_) buffer_.keep_suffix(unread_.size());
  read_from_file(buffer_);
  unread_ = buffer_.get_view();
  if (!is_format_known_) detect_format();
}

// Withholds the first bytes while they may be a signature or a BOM. Those contain no line end.
void Input::detect_format() {
  const CompressionFormat* const format = detect_compression(unread_);
  const bool is_too_short = unread_ == "\xFF" || unread_ == "\xFE" || may_start_signature(unread_);
  is_format_known_ = format != nullptr || is_at_end_ || !is_too_short;
  if (format != nullptr || !is_format_known_) unread_ = {};
  if (format == nullptr) return;
  if (format->create_decompressor == nullptr)
    throw FatalError("{}", describe_unsupported_format(get_name(), *format));
  decompressor_ = format->create_decompressor();
  std::swap(buffer_, compressed_buffer_);
  compressed_bytes_ = compressed_buffer_.get_view();
}

// Reports damage only once the caller has had all the lines before it.
void Input::decompress_block(const IdleOptions& idle_options) {
  // For a regular file the wait only checks for a stop signal.
  if ((needs_compressed_bytes_ || is_regular_file_) && !wait_until_readable(idle_options)) return;
  if (needs_compressed_bytes_) {
    compressed_buffer_.clear();
    read_from_file(compressed_buffer_);
    compressed_bytes_ = compressed_buffer_.get_view();
  }
  buffer_.keep_suffix(unread_.size());
  char* const begin = buffer_.reserve_bytes(block_size);
  const size_t size = decompressor_->decompress_bytes(compressed_bytes_, {begin, block_size});
  buffer_.set_end(begin + size);
  unread_ = buffer_.get_view();
  if (size > 0 && !std::exchange(has_decompressed_bytes_, true) &&
      detect_compression(unread_) != nullptr)
    throw FatalError("cannot read {}: {}", get_name(), nested_compression_reason);
  needs_compressed_bytes_ = size < block_size && !decompressor_->is_corrupt();
  const std::string_view damage = decompressor_->describe_damage();
  if (!damage.empty() && size == 0 && (is_at_end_ || decompressor_->is_corrupt()))
    throw FatalError("cannot read the rest of {}: {}", get_name(), damage);
}

}  // namespace runnel
