#include "tools/kafka-get/group_backlog.hpp"

#include <algorithm>

namespace runnel::kafka_get {
namespace {

// A takeover renumbers the unread records, so a sink could pass the position that a report gave for
// the end while they are still unread. A report therefore gives offsets, moved above all positions.
constexpr uint64_t report_base_position = uint64_t{1} << 63;

}  // namespace

BacklogReport query_group_backlog(ClusterMetadata& cluster, OffsetStore& store,
                                  const TopicSelection& topics) {
  const auto ends = cluster.query_high_watermarks(nullptr, group_request_timeout);
  const auto has_error = [](const auto& entry) {
    return entry.second.error != RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  if (!ends || std::ranges::any_of(ends->layout.topics, has_error)) return {};
  const auto offsets = store.fetch_offsets(ends->layout.list_partitions(0));
  if (!offsets) return {};

  BacklogReport report{
      .source_id = store.compute_source_id(topics.list_terms()),
      .description = fmt::format("group {}, {}", store.get_group(), topics.describe_topics())};
  for (const auto& [partition, offset] : *offsets) {
    const auto found = ends->offsets.find(partition);
    const int64_t end = found == ends->offsets.end() ? -1 : found->second;
    const int64_t acked = std::max<int64_t>(offset.next, 0);
    if (acked == end) continue;
    // An offset past the end means that the log was truncated, and will be read again in part.
    const bool is_truncated = end >= 0 && acked > end;
    const StreamId stream =
        offset.checkpoint ? offset.checkpoint->stream : offset.legacy_stream.value_or(0);
    report.lagging_streams.push_back(
        {is_truncated ? 0 : stream, report_base_position + acked,
         acked < end ? report_base_position + end : BacklogReport::unknown_end,
         describe_partition(partition)});
  }
  return report;
}

}  // namespace runnel::kafka_get
