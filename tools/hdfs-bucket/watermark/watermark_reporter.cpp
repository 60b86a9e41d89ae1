#include "tools/hdfs-bucket/watermark/watermark_reporter.hpp"

#include <filesystem>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {

std::string describe_source(const SourceWatermark& source) {
  return fmt::format("{} on host {}", source.description.empty() ? "a source" : source.description,
                     source.host);
}

WatermarkReporter::WatermarkReporter(StageContext& context, const Storage& storage)
    : storage_(storage),
      watermark_gauge_(context.metrics.register_gauge(
          {"watermark_timestamp_seconds",
           "The event time up to which the root is complete, or 0 if it is unknown"})),
      watermark_lag_gauge_(context.metrics.register_age_gauge(
          {"watermark_lag_seconds", "How far the last known watermark is behind the clock"})),
      blocked_directory_gauge_(context.metrics.register_gauge(
          {"blocked_directories", "Directories whose _SUCCESS waits only for a slow source"})),
      late_record_counter_(context.metrics.register_counter(
          {"late_records_total", "Records published in a directory that had _SUCCESS already"})),
      stall_watch_(context.stalls, /*is_blocking=*/false) {}

void WatermarkReporter::report_status(const WatermarkStatus& status) {
  watermark_gauge_.set_value(std::max<int64_t>(status.watermark_ms, 0) / 1000);
  if (status.watermark_ms > 0) watermark_lag_gauge_.set_time(status.watermark_ms);
  blocked_directory_gauge_.set_value(status.blocked_directory_count);
  for (const SourceWatermark& source : status.expired_sources) {
    log::warning(
        "{} has sent no backlog report within --forget-after, and no longer blocks _SUCCESS",
        describe_source(source));
  }
  if (status.stall) {
    stall_watch_.begin_wait(describe_stall(*status.stall));
  } else {
    stall_watch_.end_wait();
  }
}

std::string WatermarkReporter::describe_stall(const WatermarkStall& stall) const {
  const std::string subject =
      fmt::format("{}, which blocks _SUCCESS in {}", describe_source(stall.source),
                  storage_.format_location(stall.directory));
  if (!stall.silent_time) {
    return fmt::format(
        "{}: {} may still have older records that are not published", subject,
        stall.source.slowest_stream.empty() ? "a stream" : stall.source.slowest_stream);
  }
  std::string root = storage_.format_location("");
  // The command may be run in another directory.
  if (root.find("://") == std::string::npos)
    root = (std::filesystem::current_path() / root).string();
  return fmt::format(
      "{}: its last backlog report was {} ago; restart it, or if it is gone for good, run: "
      "hdfs-bucket '{}' --forget-source {:016x} < /dev/null",
      subject, format_duration(std::chrono::floor<std::chrono::seconds>(*stall.silent_time)), root,
      stall.source_id);
}

void WatermarkReporter::report_late_records(const std::string& directory, uint64_t record_count,
                                            std::string_view sender) {
  late_record_counter_.add_count(record_count);
  log::write_rate_limited(
      "late events",
      "published late events in {}, which has _SUCCESS already{}{}; {} in total; correct the "
      "sender's clock, or raise --complete-after",
      storage_.format_location(directory), sender.empty() ? "" : "; the first came from ", sender,
      format_count(late_record_counter_.get_value(), "late event"));
}

}  // namespace runnel::hdfs_bucket
