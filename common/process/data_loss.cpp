#include "common/process/data_loss.hpp"

#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

void log_loss(const DataLoss& loss) {
  log::error("lost {} of {}: {}",
             loss.amount == 0 ? fmt::format("an unknown number of {}s", loss.unit)
                              : format_count(loss.amount, loss.unit),
             loss.source, loss.cause);
}

}  // namespace

DataLossReporter::DataLossReporter(MetricRegistry& metrics)
    : loss_count_(metrics.register_counter(
          {"data_loss_total", "Records known to be lost; a loss of unknown size counts as 1"})) {}

void DataLossReporter::report_loss(const DataLoss& loss, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  loss_count_.add_count(loss.amount == 0 || loss.unit == "byte" ? 1 : loss.amount);
  const auto [entry, is_first] = recent_losses_.try_emplace({loss.source, loss.unit, loss.cause},
                                                            PendingLoss{now + log_interval});
  if (is_first) return log_loss(loss);
  entry->second.amount += loss.amount;
  entry->second.is_pending = true;
}

void DataLossReporter::log_pending_losses(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = recent_losses_.begin(); entry != recent_losses_.end();) {
    const auto& [source, unit, cause] = entry->first;
    PendingLoss& pending = entry->second;
    if (now < pending.next_log_time) {
      ++entry;
    } else if (pending.is_pending) {
      log_loss({source, pending.amount, unit, cause});
      pending = {now == never ? never : now + log_interval};
      ++entry;
    } else {
      entry = recent_losses_.erase(entry);
    }
  }
}

}  // namespace runnel
