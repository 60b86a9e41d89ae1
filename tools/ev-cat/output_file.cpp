#include "tools/ev-cat/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/log/log.hpp"

namespace runnel::ev_cat {
namespace {

// Returns the offset of the last line of stdout if that line has no LF.
std::optional<uint64_t> find_partial_line() {
  const struct stat status = File::duplicate_descriptor(STDOUT_FILENO, "stdout").get_status();
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return std::nullopt;
  try {
    // Stdout itself is open only for writing.
    const uint64_t offset = find_last_line_end(File("/proc/self/fd/1", O_RDONLY), status.st_size);
    return std::cmp_less(offset, status.st_size) ? std::optional(offset) : std::nullopt;
  } catch (const SystemError& error) {
    log::warning("cannot check that stdout ends in a whole line: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

void terminate_partial_line() {
  const auto offset = find_partial_line();
  if (!offset) return;
  log::warning("the output file ends in a partial line at byte {}; continuing on a new line",
               *offset);
  File::duplicate_descriptor(STDOUT_FILENO, "stdout").write_bytes("\n");
}

void remove_partial_line() noexcept {
  try {
    const auto offset = find_partial_line();
    if (offset && ::ftruncate(STDOUT_FILENO, static_cast<off_t>(*offset)) != 0)
      throw_system_error("cannot remove a partial record from stdout");
  } catch (const std::exception& error) {
    log::write_message(log::Level::warning, error.what());
  }
}

}  // namespace runnel::ev_cat
