#include "common/stream/withheld_records.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/stream/line_splitter.hpp"
#include "common/stream/mark.hpp"

namespace runnel {
namespace {

// A sender must not be able to fill the disk, which may also hold a spool.
constexpr uint64_t max_withheld_file_size = 1024 * mebibyte;

bool ends_with_partial_line(const File& file, const struct stat& status) {
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return false;
  Buffer last_byte;
  return file.read_at_offset(status.st_size - 1, 1, last_byte) != "\n";
}

bool has_mark_reason(const Record& record, std::string_view reason_prefix) {
  const std::string_view mark = record.get_error();
  const size_t separator = mark.find(": ");
  return separator != std::string_view::npos &&
         mark.substr(separator + 2).starts_with(reason_prefix);
}

}  // namespace

void append_private_lines(const std::filesystem::path& path, std::string_view lines,
                          bool should_sync) {
  create_directories_durably(path.parent_path(), 0700);
  const File file(path, O_RDWR | O_CREAT | O_APPEND, 0600);
  file.acquire_lock();
  const struct stat status = file.get_status();
  try {
    if (ends_with_partial_line(file, status)) file.write_bytes("\n");  // left by a crash
    file.write_bytes(lines);
    if (should_sync) file.sync_to_disk();
  } catch (const FatalError&) {
    // If this fails too, the next write starts a new line.
    std::ignore = ::ftruncate(file.get_descriptor(), status.st_size);
    throw;
  }
  if (should_sync || status.st_size == 0) sync_directory(path.parent_path());
}

bool has_unparsed_body(const Record& record) {
  return has_mark_reason(record, "not a record: ") ||
         has_mark_reason(record, make_fragment_reason(max_record_size)) ||
         has_mark_reason(record, "the value is not a Flume Avro envelope");
}

bool has_unsearchable_body(const Record& record) {
  return has_unparsed_body(record) || has_mark_reason(record, "a piece of ") ||
         has_mark_reason(record, "the line is not valid ") ||
         has_mark_reason(record, "cannot decode the value");
}

void WithheldRecords::sync_file() {
  unsynced_file_.sync_to_disk();
  unsynced_file_ = {};
}

void WithheldRecords::store_record(Record& record, std::string_view reason) {
  const bool can_replay = !record.get_cursor().empty();
  record.set_cursor("");
  mark_record(record, reason);
  line_.clear();
  record.write_json(line_);
  context_.counters.count_withheld();
  try {
    const std::filesystem::path path =
        get_state_directory() / "withheld" / fmt::format("{}.jsonl", log::get_tool_name());
    if (std::filesystem::exists(path) && std::filesystem::file_size(path) > max_withheld_file_size)
      throw FatalError("{} exceeds {}; move it", path.string(),
                       format_size(max_withheld_file_size));
    if (std::filesystem::exists(path))
      std::filesystem::permissions(
          path, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
    append_private_lines(path, line_.get_view(), false);
    if (!unsynced_file_) unsynced_file_ = File(path, O_RDONLY);
    const std::string message = fmt::format("withheld a record in {}: {}", path.string(), reason);
    // -q does not hide the first one.
    if (std::exchange(has_logged_path_, true))
      return log::write_rate_limited_text("withheld", message);
    log::write_message(log::Level::error, message);
  } catch (const std::runtime_error& error) {
    if (can_replay)
      throw TemporaryError("{}, and the record cannot be withheld: {}; the next run replays it",
                           reason, error.what());
    context_.data_loss.report_loss(
        {.source = "stdin",
         .amount = 1,
         .cause = fmt::format("{}, and the record cannot be withheld: {}", reason, error.what())});
  }
}

}  // namespace runnel
