// The exception tree. Every exception that Runnel throws derives from Error. Its type determines
// the exit status, and its text is the whole message: the operation, the object, and the fix.
//
//   Error
//     FatalError            exit 1
//       SystemError         a system call failed; keeps errno
//         DiskFullError
//     UsageError            exit 2
//     TemporaryError        exit 75: a restart may succeed
//     RetryableError        a RetryPolicy repeats the operation
//     BrokenPipeError       the process ends by SIGPIPE, without a message
//
// An exception that only unwinds to a known handler derives from Error directly, so that no handler
// of FatalError catches it.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace runnel {

enum class ExitCode { ok = 0, failure = 1, usage = 2, temporary_failure = 75 };

class Error : public std::runtime_error {
 public:
  Error(ExitCode exit_code, const std::string& message)
      : std::runtime_error(message), exit_code_(exit_code) {}

  ExitCode get_exit_code() const { return exit_code_; }

 private:
  ExitCode exit_code_;
};

// An Error with a fixed exit code, constructed from a format string.
template <ExitCode Code>
struct ErrorWithExitCode : Error {
  template <class... Args>
  explicit ErrorWithExitCode(fmt::format_string<Args...> format, Args&&... args)
      : Error(Code, fmt::format(format, std::forward<Args>(args)...)) {}
};

struct FatalError : ErrorWithExitCode<ExitCode::failure> {
  using ErrorWithExitCode::ErrorWithExitCode;
};

struct UsageError : ErrorWithExitCode<ExitCode::usage> {
  using ErrorWithExitCode::ErrorWithExitCode;
};

struct TemporaryError : ErrorWithExitCode<ExitCode::temporary_failure> {
  using ErrorWithExitCode::ErrorWithExitCode;
};

// The operation may succeed if it is repeated. It may also have taken effect already.
struct RetryableError : ErrorWithExitCode<ExitCode::temporary_failure> {
  using ErrorWithExitCode::ErrorWithExitCode;
};

// The message is "OPERATION: strerror(error_number)".
class SystemError : public FatalError {
 public:
  SystemError(int error_number, std::string_view operation)
      : FatalError("{}: {}", operation, std::generic_category().message(error_number)),
        error_number_(error_number) {}

  int get_errno() const { return error_number_; }

 private:
  int error_number_;
};

// ENOSPC or EDQUOT.
struct DiskFullError : SystemError {
  using SystemError::SystemError;
};

// The read end of an output pipe is closed.
struct BrokenPipeError : Error {
  BrokenPipeError() : Error(ExitCode::failure, "the output pipe has no reader") {}
};

// Throws a SystemError for the current errno. `operation` reads like "cannot open {}".
template <class... Args>
[[noreturn]] void throw_system_error(fmt::format_string<Args...> operation, Args&&... args) {
  const int error_number = errno;
  const std::string text = fmt::format(operation, std::forward<Args>(args)...);
  if (error_number == ENOSPC || error_number == EDQUOT) throw DiskFullError(error_number, text);
  throw SystemError(error_number, text);
}

}  // namespace runnel
