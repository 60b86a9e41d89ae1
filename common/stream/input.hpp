// Reads blocks of bytes from one file or from stdin, and waits when none are available. Compressed
// input is decompressed.
//
// After a shutdown request a pipe is read to its end, because the upstream stages are draining too.
// A regular file or a terminal has no upstream stage, so reading stops immediately.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/base/clock.hpp"
#include "common/base/file.hpp"
#include "common/decompression/decompressor.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"
#include "common/process/wakeup_throttle.hpp"

namespace runnel {

// What a tool does and watches while no input is available.
struct IdleOptions {
  std::function<void()> idle_callback;  // called before blocking, typically to flush the output
  Clock::time_point deadline = never;   // the wait ends at this time
  // The wait ends when this descriptor is readable. Input registers it again only when the number
  // changes, so it must not be closed and reopened between two calls.
  int wakeup_fd = -1;
  bool watch_stdout = false;  // throw BrokenPipeError if stdout has no reader
};

class Input {
 public:
  // A `path` of "-" means stdin.
  Input(StageContext& context, const std::string& path);

  // Returns the number of bytes left to read if `path` is a regular file, and 0 otherwise.
  static uint64_t get_regular_file_size(const std::string& path);

  const std::string& get_name() const { return file_.get_name(); }

  // The caller removes the prefix that it has consumed. read_block() preserves the remainder.
  std::string_view& get_unread_bytes() { return unread_; }
  bool is_at_end() const { return is_at_end_; }

  // Appends to the unread bytes, detects the end of input, or returns with no change when
  // `idle_options` ends the wait. Throws if a shutdown leaves part of the input unread.
  void read_block(const IdleOptions& idle_options);

 private:
  void configure_poller(const IdleOptions& idle_options);
  bool wait_until_readable(const IdleOptions& idle_options);
  void read_from_file(Buffer& destination);
  void detect_format();
  void decompress_block(const IdleOptions& idle_options);

  StageContext& context_;
  File file_;
  bool is_terminal_;
  bool is_regular_file_;
  std::optional<Poller> poller_;
  int polled_wakeup_fd_ = -1;
  bool is_watching_stdout_ = false;
  WakeupThrottle wakeup_throttle_;
  Buffer buffer_;
  std::string_view unread_;
  bool is_at_end_ = false;
  bool is_format_known_ = false;
  std::unique_ptr<Decompressor> decompressor_;  // null for plain input
  Buffer compressed_buffer_;
  std::string_view compressed_bytes_;  // the part of that buffer that is not decompressed yet
  bool needs_compressed_bytes_ = false;
  bool has_decompressed_bytes_ = false;
};

}  // namespace runnel
