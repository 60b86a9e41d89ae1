#include "common/relay/child_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/base/error.hpp"

namespace runnel::relay {
namespace {

constexpr size_t block_size = 64 * kibibyte;
constexpr int command_not_found_status = 127;

// Uses fork(2), because posix_spawn(3) cannot set a signal to be ignored.
pid_t spawn_bash(const std::string& command, int input, int output) {
  constexpr std::string_view exec_error =
      "ev-route: cannot execute bash for a branch; install it on PATH\n";
  const pid_t pid = ::fork();
  if (pid < 0) throw_system_error("cannot fork the process of a branch");
  if (pid > 0) return pid;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, SIG_IGN);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_DFL);
  ::dup2(input, STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::execlp("bash", "bash", "-o", "pipefail", "-c", "--", command.c_str(), nullptr);
  [[maybe_unused]] const auto written =
      ::write(STDERR_FILENO, exec_error.data(), exec_error.size());
  ::_exit(command_not_found_status);
}

// Copies `source` to `destination` in whole lines, until its end. Returns whether it had any bytes.
bool forward_lines(const File& source, SharedOutput& destination) {
  Buffer buffer;
  for (bool is_first = true;; is_first = false) {
    char* const block = buffer.reserve_bytes(block_size);
    const size_t size = source.read_bytes(block, block_size);
    buffer.set_end(block + size);
    const size_t line_end = std::string_view(block, size).rfind('\n');
    size_t partial_line_size =
        line_end == std::string_view::npos ? buffer.size() : size - line_end - 1;
    if (size == 0 || partial_line_size > max_record_size) partial_line_size = 0;
    destination.write_lines(&source,
                            buffer.get_view().substr(0, buffer.size() - partial_line_size));
    buffer.keep_suffix(partial_line_size);
    if (size == 0) return !is_first;
  }
}

}  // namespace

void SharedOutput::write_lines(const void* writer, std::string_view bytes) {
  if (bytes.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (partial_line_writer_ != nullptr && partial_line_writer_ != writer) write_("\n");
  write_(bytes);
  partial_line_writer_ = bytes.ends_with('\n') ? nullptr : writer;
}

void SharedOutput::close_output() {
  write_ = nullptr;
  close_stdout();
}

ChildProcess::ChildProcess(const std::string& command, SharedOutput* output,
                           const EventFd& wakeup_fd) {
  std::signal(SIGCHLD, SIG_DFL);  // an inherited SIG_IGN would discard the exit status
  Pipe input_pipe("a branch's pipe");
  Pipe output_pipe("a branch's pipe");
  const pid_t pid =
      spawn_bash(command, input_pipe.read_end.get_descriptor(),
                 output != nullptr ? output_pipe.write_end.get_descriptor() : STDERR_FILENO);
  input_.emplace(std::move(input_pipe.write_end));
  monitor_thread_ = std::thread(
      [this, pid, read_end = std::move(output_pipe.read_end), output, &wakeup_fd]() mutable {
        try {
          const File child_stdout = std::move(read_end);
          has_written_output_ = output != nullptr && forward_lines(child_stdout, *output);
        } catch (...) {
          output_error_ = std::current_exception();
        }
        wait_for_exit(pid);
        wakeup_fd.notify_waiters();
      });
}

ChildProcess::~ChildProcess() {
  close_input();
  monitor_thread_.join();
}

void ChildProcess::wait_for_exit(pid_t pid) {
  siginfo_t exit_info{};
  while (::waitid(P_PID, pid, &exit_info, WEXITED) != 0 && errno == EINTR) {
  }
  exit_status_ = exit_info.si_code == CLD_EXITED ? exit_info.si_status : 128 + exit_info.si_status;
  has_exited_ = true;
}

void ChildProcess::write_input(std::string_view bytes) {
  try {
    if (input_) input_->write_bytes(bytes);
  } catch (const BrokenPipeError&) {
    has_broken_pipe_ = true;
    close_input();
  }
}

int ChildProcess::get_exit_status() const {
  if (output_error_) std::rethrow_exception(output_error_);
  return exit_status_;
}

}  // namespace runnel::relay
