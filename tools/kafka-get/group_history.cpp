#include "tools/kafka-get/group_history.hpp"

#include <algorithm>

namespace runnel::kafka_get {
namespace {

// The members of a new group start within this time of each other, possibly on different topics.
constexpr int64_t first_start_window_ms = 60'000;

// An offset without a checkpoint counts as older than any other.
std::map<std::string, TopicStart> collect_topic_starts(const GroupOffsets& offsets) {
  std::map<std::string, TopicStart> starts;
  for (const auto& [partition, offset] : offsets) {
    if (offset.next < 0) continue;
    const TopicStart start = offset.checkpoint ? offset.checkpoint->topic_start : TopicStart();
    TopicStart& merged = starts.try_emplace(partition.first, start).first->second;
    merged = {std::min(merged.time_ms, start.time_ms),
              std::min(merged.partition_count, start.partition_count)};
  }
  return starts;
}

}  // namespace

std::optional<TopicStart> infer_topic_start(const GroupOffsets& offsets, const std::string& topic,
                                            int64_t now_ms) {
  const std::map<std::string, TopicStart> starts = collect_topic_starts(offsets);
  if (starts.empty()) return std::nullopt;
  if (const auto found = starts.find(topic); found != starts.end()) return found->second;
  int64_t latest_ms = 0;
  for (const auto& [name, start] : starts) {
    if (start.partition_count == 0 || start.time_ms < now_ms - first_start_window_ms)
      return TopicStart{now_ms, 0};
    latest_ms = std::max(latest_ms, start.time_ms);
  }
  return TopicStart{latest_ms + 1, INT32_MAX};  // the time also orders the topics
}

std::vector<std::vector<std::string>> infer_earlier_topic_lists(const GroupOffsets& offsets) {
  const std::map<std::string, TopicStart> starts = collect_topic_starts(offsets);
  std::map<int64_t, std::vector<std::string>> topics_by_time;
  for (const auto& [topic, start] : starts) topics_by_time[start.time_ms].push_back(topic);
  std::vector<std::vector<std::string>> lists;
  std::vector<std::string> topics;
  for (const auto& [time_ms, added_topics] : topics_by_time) {
    topics.insert(topics.end(), added_topics.begin(), added_topics.end());
    lists.push_back(topics);
  }
  const auto has_start = [&](const auto& entry) { return starts.contains(entry.first.first); };
  if (!lists.empty() && std::ranges::all_of(offsets, has_start)) lists.pop_back();
  return lists;
}

}  // namespace runnel::kafka_get
