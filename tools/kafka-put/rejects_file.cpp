#include "tools/kafka-put/rejects_file.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/stream/mark.hpp"
#include "common/stream/withheld_records.hpp"

namespace runnel::kafka_put {

RejectsFile::RejectsFile(StageContext& context, std::filesystem::path path)
    : context_(context), path_(std::move(path)) {
  std::filesystem::path nearest_existing_path = std::filesystem::absolute(path_);
  while (::access(nearest_existing_path.c_str(), W_OK) != 0) {
    if (errno != ENOENT) {
      throw_system_error("--rejects needs a writable path; cannot write to {}",
                         nearest_existing_path.string());
    }
    nearest_existing_path = nearest_existing_path.parent_path();
  }
}

void RejectsFile::add_record(Record& record, std::string_view reason, bool has_cursor) {
  mark_record(record, reason);
  record.write_json(pending_);
  context_.counters.count_passed(record.get_error());
  ++record_count_;
  if (!has_cursor) ++pending_cursorless_count_;
  log::write_rate_limited("rejects", "writing an undelivered record to the rejects file {}: {}",
                          path_.string(), reason);
}

bool RejectsFile::try_sync_records(bool can_retry, Clock::time_point now) {
  if (pending_.empty()) return true;
  if (can_retry && now < next_retry_time_) return false;
  try {
    append_private_lines(path_, pending_.get_view());
  } catch (const FatalError& error) {
    if (can_retry) {
      next_retry_time_ = now + std::chrono::seconds(1);
      watch_.begin_wait(fmt::format("the rejects file {}; {}", path_.string(), error.what()), now);
      return false;
    }
    pending_.clear();
    if (const uint64_t lost_count = std::exchange(pending_cursorless_count_, 0); lost_count > 0)
      context_.data_loss.report_loss(
          {.source = "stdin", .amount = lost_count, .cause = error.what()});
    throw;
  }
  watch_.end_wait();
  pending_.clear();
  pending_cursorless_count_ = 0;
  return true;
}

}  // namespace runnel::kafka_put
