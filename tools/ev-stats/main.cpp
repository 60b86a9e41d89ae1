#include "common/aggregation/group_series.hpp"
#include "common/csv/reloadable_table.hpp"
#include "common/stream/filter.hpp"

namespace {

using namespace runnel;

constexpr const char* examples = R"(
  pp-listen 0.0.0.0:5240 | tag-origin --map owners.csv \
    | ev-stats --expect owners.csv --metrics-file stats.prom | kafka-put -b kafka:9092 -t events
  ev-stats --by origin --metrics-file stats.prom < saved.jsonl > /dev/null
)";

struct StatsOptions {
  FilterOptions filter;
  std::vector<std::string> group_by{"app", "owner"};
  std::optional<std::string> expected_path;
  size_t max_groups = GroupSeries::default_max_groups;
};

double get_last_seen_seconds(const RecordGroup& group) {
  return static_cast<double>(group.last_seen_millis) / 1000;
}

void write_group(const RecordGroup& group, const MetricLabels& labels,
                 std::vector<MetricSample>& samples) {
  samples.insert(
      samples.end(),
      {{"group_events_total", "Records of the group", static_cast<double>(group.events), labels},
       {"group_bytes_total", "Size of their bodies", static_cast<double>(group.bytes), labels},
       {"group_marked_total", "Marked records", static_cast<double>(group.marked), labels},
       {"group_last_seen_timestamp_seconds", "When the last record was read, or 0",
        get_last_seen_seconds(group), labels}});
}

void write_expected_group(const RecordGroup& group, const MetricLabels& labels,
                          std::vector<MetricSample>& samples) {
  samples.push_back({"expected_last_seen_timestamp_seconds",
                     "When the last record of a row of --expect was read, or 0",
                     get_last_seen_seconds(group), labels});
}

void count_records(StageContext& context, const StatsOptions& options) {
  const auto series = GroupSeries::register_series(
      context.metrics, options.group_by, options.max_groups, write_group, write_expected_group);
  std::optional<TableWatcher> watcher;
  if (options.expected_path) {
    watcher.emplace(*options.expected_path, ExpectedGroups::get_key_column(options.group_by),
                    [&](const Table& table) {
                      const auto expected = ExpectedGroups::parse_table(table, options.group_by);
                      series->visit_aggregator([&](GroupAggregator& aggregator) {
                        aggregator.set_expected_groups(expected);
                      });
                    });
  }
  run_filter(context, options.filter, [&](const Record& record) {
    series->add_record(record, get_coarse_epoch_millis());
    return FilterAction::pass;
  });
}

}  // namespace

int main(int argc, char** argv) {
  StatsOptions options;
  Command command("ev-stats", "Pass records on, and count them by group for Prometheus.", examples);
  command.add_option({"--by", "HEADER,...", "Group records by these headers (default app,owner)"},
                     options.group_by, parse_header_names);
  command.add_option({"--expect", "FILE", "Add series for the groups in this CSV file"},
                     options.expected_path);
  command.add_option({"--max-groups", "N", "Count further groups in one remainder (default 1000)"},
                     options.max_groups, parse_positive_count);
  options.filter.add_flags(command);
  return command.run_main(argc, argv,
                          [&](StageContext& context) { count_records(context, options); });
}
