// A command that runs under bash, with a pipe to its stdin.
//
// It starts with SIGINT and SIGTERM ignored, because they reach the whole process group. Runnel's
// tools install their handlers anyway. Any other program runs to the end of its input, instead of
// terminating with records in its buffers.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/base/event_fd.hpp"
#include "common/base/pipe_writer.hpp"
#include "common/stream/output.hpp"

namespace runnel::relay {

// Stdout, shared by several threads whose lines must not interleave.
class SharedOutput {
 public:
  // `writer` identifies the caller. If another writer left a partial line, it is terminated first.
  void write_lines(const void* writer, std::string_view bytes);
  // Requires that all writers have finished.
  void close_output();

 private:
  std::mutex mutex_;
  BackgroundWriter::WriteFunction write_ = make_stdout_writer();
  const void* partial_line_writer_ = nullptr;
};

class ChildProcess {
 public:
  // The command's stdout goes to `output`, or to stderr if that is null. `wakeup_fd` is notified
  // when the command has exited.
  ChildProcess(const std::string& command, SharedOutput* output, const EventFd& wakeup_fd);
  ChildProcess(const ChildProcess&) = delete;
  // Closes the command's stdin, and waits for it to exit.
  ~ChildProcess();

  // Does nothing once the command has stopped reading.
  void write_input(std::string_view bytes);
  void close_input() { input_.reset(); }
  bool has_broken_pipe() const { return has_broken_pipe_; }

  bool has_exited() const { return has_exited_; }
  // Requires has_exited(). Returns the status as a shell reports it: 128 + N for signal N. Throws
  // if the command's output could not be forwarded.
  int get_exit_status() const;
  bool has_written_output() const { return has_written_output_; }  // to the shared output

 private:
  void wait_for_exit(pid_t pid);

  std::optional<PipeWriter> input_;
  bool has_broken_pipe_ = false;
  std::atomic<bool> has_exited_ = false;
  int exit_status_ = 0;
  bool has_written_output_ = false;
  std::exception_ptr output_error_;
  std::thread monitor_thread_;
};

}  // namespace runnel::relay
