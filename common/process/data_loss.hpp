// The one way to report lost data. A loss is logged as an error, which -q does not hide, and is
// counted in data_loss_total. The tool continues, and Command::run_main() fails a run that then
// ends without a stop signal.
//
// The first loss of a source is logged at once. Further losses of that source with the same cause
// are summed, and logged every `log_interval` and at exit, so no amount goes unreported.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "common/base/clock.hpp"
#include "common/metrics/metric.hpp"

namespace runnel {

// It is logged as "lost AMOUNT UNITs of SOURCE: CAUSE".
struct DataLoss {
  std::string source;           // such as "topic t partition 0", or a path
  uint64_t amount = 0;          // 0 if it is unknown
  std::string unit = "record";  // a singular noun, such as "byte" or "datagram"
  std::string cause;            // and the step that prevents another loss
};

// Any thread may call it.
class DataLossReporter {
 public:
  static constexpr Duration log_interval = std::chrono::seconds(10);

  explicit DataLossReporter(MetricRegistry& metrics);

  void report_loss(const DataLoss& loss, Clock::time_point now = Clock::now());

  // Logs the sums that are due at `now`. `never` logs all of them.
  void log_pending_losses(Clock::time_point now);

  // Returns data_loss_total. A loss in bytes, or of an unknown amount, counts as 1.
  uint64_t get_loss_count() const { return loss_count_.get_value(); }

 private:
  struct PendingLoss {
    Clock::time_point next_log_time;
    uint64_t amount = 0;
    bool is_pending = false;
  };

  Counter& loss_count_;
  std::mutex mutex_;
  // By source, unit and cause. An entry is evicted after an interval without a loss.
  std::map<std::tuple<std::string, std::string, std::string>, PendingLoss> recent_losses_;
};

}  // namespace runnel
