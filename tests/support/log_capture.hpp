#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "common/base/file.hpp"

namespace runnel::test {

// Redirects stderr, where the log goes, while it exists.
class LogCapture {
 public:
  LogCapture() { ::dup2(log_.get_descriptor(), STDERR_FILENO); }
  LogCapture(const LogCapture&) = delete;
  ~LogCapture() { ::dup2(saved_stderr_.get_descriptor(), STDERR_FILENO); }

  std::string get_text() const {
    Buffer buffer;
    return std::string(log_.read_at_offset(0, log_.get_status().st_size, buffer));
  }
  size_t count_lines() const { return std::ranges::count(get_text(), '\n'); }

 private:
  File saved_stderr_ = File::duplicate_descriptor(STDERR_FILENO, "stderr");
  File log_{::memfd_create("log", MFD_CLOEXEC), "the captured log"};
};

}  // namespace runnel::test
