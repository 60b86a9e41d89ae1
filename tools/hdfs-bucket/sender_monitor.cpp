#include "tools/hdfs-bucket/sender_monitor.hpp"

#include <array>
#include <utility>

#include "common/log/log.hpp"
#include "tools/hdfs-bucket/path_resolver.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr size_t max_header_value_size = 200;
constexpr Duration min_time_jump = std::chrono::hours(1);
constexpr uint32_t max_reversal_count = 20;

}  // namespace

std::string describe_sender(const Record& record) {
  constexpr std::array names{header::topic,     header::partition, header::key,
                             header::file,      header::origin,    header::remote_address,
                             HeaderName("host")};
  std::string description;
  for (const std::string_view name : names) {
    const std::string_view value = record.find_header(name).value_or("");
    if (value.empty()) continue;
    description += fmt::format("{}{} {}", description.empty() ? "" : ", ", name,
                               value.substr(0, max_header_value_size));
  }
  return description;
}

void SenderMonitor::check_new_file(const std::string& sender, std::string_view directory,
                                   int64_t event_time_ms, int64_t now_ms) {
  const std::string_view name = sender.empty() ? std::string_view("the input") : sender;
  if (Duration(event_time_ms - now_ms) > max_tracked_lead) {
    log::write_rate_limited(
        "future events",
        "events from {} are dated over a day ahead, as in the directory {}; correct the sender's "
        "clock, or reject them with ts-extract --not-after 1d",
        name, directory);
  }
  SenderHistory& history =
      histories_.try_emplace(sender, SenderHistory{event_time_ms}).first->second;
  const Duration jump(event_time_ms - std::exchange(history.last_time_ms, event_time_ms));
  if (std::chrono::abs(jump) < min_time_jump) return;
  const bool is_forward = jump.count() > 0;
  if (std::exchange(history.was_jump_forward, is_forward) == is_forward) return;
  if (++history.reversal_count != max_reversal_count) return;
  log::write_rate_limited(
      "scattered events",
      "events from {} have scattered times, which create many small files, as in the directory {}; "
      "if the times are wrong, reject them with ts-extract --not-before 7d --not-after 1h",
      name, directory);
}

}  // namespace runnel::hdfs_bucket
