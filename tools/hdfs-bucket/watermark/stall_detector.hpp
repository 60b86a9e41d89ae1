// Decides when a source has blocked _SUCCESS for long enough to report it. A directory is blocked
// if it is due at the idle watermark, but not at the slowest source's. On a healthy run, that lasts
// for up to a roll interval at the end of each directory, and is not reported.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/hdfs-bucket/watermark/watermark_options.hpp"
#include "tools/hdfs-bucket/watermark/watermark_state.hpp"

namespace runnel::hdfs_bucket {

struct WatermarkStall {
  std::string directory;  // the oldest one that is blocked
  uint64_t source_id = 0;
  SourceWatermark source;
  std::optional<Duration> silent_time;  // since its last report; unset if it still reports
};

struct WatermarkStatus {
  int64_t watermark_ms = 0;
  size_t blocked_directory_count = 0;
  std::optional<WatermarkStall> stall;
  std::vector<SourceWatermark> expired_sources;  // those that --forget-after has just removed
};

class StallDetector {
 public:
  explicit StallDetector(const WatermarkOptions& options) : options_(options) {}

  // Call it after each poll. `own_source_ids` are the sources that this writer has polled.
  WatermarkStatus check_state(const WatermarkState& state, const std::set<uint64_t>& own_source_ids,
                              int64_t now_ms);

 private:
  // The history of the slowest watermark, while each poll finds a blocked directory.
  struct Blockage {
    int64_t started_at_ms;
    int64_t watermark_ms;
    int64_t advanced_at_ms;
  };

  bool is_silent(const Blockage& blockage, const SourceWatermark& source, int64_t now_ms) const;
  bool is_stuck(const Blockage& blockage, bool is_own_source, int64_t now_ms) const;

  WatermarkOptions options_;
  std::optional<Blockage> blockage_;
};

}  // namespace runnel::hdfs_bucket
