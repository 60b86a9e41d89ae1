// The metrics and messages of --complete-after. One thread at a time may use it.
#pragma once

#include <string>
#include <string_view>

#include "common/process/stage_context.hpp"
#include "common/storage/storage.hpp"
#include "tools/hdfs-bucket/watermark/stall_detector.hpp"

namespace runnel::hdfs_bucket {

// Returns the source's description and host, for a message.
std::string describe_source(const SourceWatermark& source);

class WatermarkReporter {
 public:
  // `storage` only formats locations.
  WatermarkReporter(StageContext& context, const Storage& storage);

  void report_status(const WatermarkStatus& status);

  // `sender` is a result of describe_sender(), and may be empty.
  void report_late_records(const std::string& directory, uint64_t record_count,
                           std::string_view sender);

 private:
  std::string describe_stall(const WatermarkStall& stall) const;

  const Storage& storage_;
  Gauge& watermark_gauge_;
  AgeGauge& watermark_lag_gauge_;
  Gauge& blocked_directory_gauge_;
  Counter& late_record_counter_;
  StallWatch stall_watch_;
};

}  // namespace runnel::hdfs_bucket
