#include "tools/hdfs-bucket/watermark/stall_detector.hpp"

#include <algorithm>

#include "tools/hdfs-bucket/watermark/event_time_sampler.hpp"

namespace runnel::hdfs_bucket {
namespace {

// It applies whatever the roll interval of the source's writer is.
constexpr Duration max_unreported_blockage = std::chrono::minutes(15);

}  // namespace

WatermarkStatus StallDetector::check_state(const WatermarkState& state,
                                           const std::set<uint64_t>& own_source_ids,
                                           int64_t now_ms) {
  WatermarkStatus status{state.compute_watermark(now_ms)};
  const int64_t idle_watermark_ms = state.compute_idle_watermark(now_ms);
  const std::pair<const std::string, int64_t>* oldest = nullptr;
  for (const auto& directory : state.open_directories) {
    if (!options_.is_blocked(directory.second, status.watermark_ms, idle_watermark_ms)) continue;
    ++status.blocked_directory_count;
    if (oldest == nullptr || directory.second < oldest->second) oldest = &directory;
  }
  if (oldest == nullptr) {
    blockage_.reset();
    return status;
  }
  if (!blockage_) blockage_ = {now_ms, status.watermark_ms, now_ms};
  if (std::exchange(blockage_->watermark_ms, status.watermark_ms) != status.watermark_ms)
    blockage_->advanced_at_ms = now_ms;

  // A silent source is named first, because it is the one that needs an operator.
  for (const auto& [source_id, source] : state.source_watermarks) {
    if (options_.is_due(oldest->second, source.watermark_ms)) continue;
    const bool is_own_source = own_source_ids.contains(source_id);
    if (!is_own_source && is_silent(*blockage_, source, now_ms)) {
      status.stall = {oldest->first, source_id, source, Duration(now_ms - source.updated_at_ms)};
      break;
    }
    if (source.watermark_ms == status.watermark_ms && is_stuck(*blockage_, is_own_source, now_ms))
      status.stall = {oldest->first, source_id, source};
  }
  return status;
}

// A running source is renewed at each poll while it blocks a directory, and less often before that.
bool StallDetector::is_silent(const Blockage& blockage, const SourceWatermark& source,
                              int64_t now_ms) const {
  const Duration timeout = 2 * options_.get_poll_interval();
  return Duration(now_ms - std::max(source.updated_at_ms, blockage.started_at_ms)) >= timeout ||
         Duration(now_ms - source.updated_at_ms) >= max_renewal_interval + timeout;
}

// A healthy source advances with each roll, once the sampler's window is filled.
bool StallDetector::is_stuck(const Blockage& blockage, bool is_own_source, int64_t now_ms) const {
  const Duration timeout = 2 * options_.roll_interval +
                           options_.get_poll_interval() * int64_t{EventTimeSampler::window_size};
  return Duration(now_ms - blockage.started_at_ms) > max_unreported_blockage ||
         (is_own_source && options_.roll_interval.count() > 0 &&
          Duration(now_ms - blockage.advanced_at_ms) > timeout);
}

}  // namespace runnel::hdfs_bucket
