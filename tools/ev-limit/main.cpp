#include "common/aggregation/group_series.hpp"
#include "common/stream/filter.hpp"
#include "tools/ev-limit/limiter.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_limit;

constexpr const char* examples = R"(
  ev-limit --rate 1000                           at most 1,000 records a second for each origin
  ev-limit --sample 100 --by app                 one record in 100 of each app
  ev-limit --unique '%{origin} %{@body}' --window 10m
)";

void write_dropped_count(const RecordGroup& group, const MetricLabels& labels,
                         std::vector<MetricSample>& samples) {
  samples.push_back({"group_dropped_total", "Records of the group that exceeded a limit",
                     static_cast<double>(group.events), labels});
}

void log_dropped_counts(const GroupAggregator& dropped) {
  constexpr size_t max_logged_count = 5;
  std::vector<std::pair<uint64_t, std::string>> groups;
  for (const auto& [key, group] : dropped.get_groups())
    groups.emplace_back(group.events, describe_group(dropped.get_group_by(), group.values));
  std::ranges::sort(groups, std::greater());
  groups.resize(std::min(groups.size(), max_logged_count));
  uint64_t other_count = dropped.get_totals().events;
  std::string text = "dropped " + format_count(other_count, "record");
  for (const auto& [count, description] : groups) {
    text += fmt::format("; {} of {}", count, description);
    other_count -= count;
  }
  if (other_count > 0) text += fmt::format("; {} of other groups", other_count);
  if (dropped.get_totals().events > 0) log::info("{}", text);
}

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter_options{.may_drop = true};
  LimitOptions options;
  size_t max_groups = GroupSeries::default_max_groups;
  Command command("ev-limit", "Drop the records that exceed a rate, a sample or a repeat limit.",
                  examples);
  command.add_option({"--rate", "N", "Keep at most N records of each group in each period"},
                     options.rate, parse_positive_count);
  command.add_option({"--per", "D", "The period of --rate (default 1s)"}, options.period,
                     parse_duration);
  command.add_option({"--sample", "N", "Keep one record in N of each group"},
                     options.sample_interval, parse_positive_count);
  command.add_option({"--unique", "TEMPLATE", "Drop a record whose value of TEMPLATE is repeated"},
                     options.unique_template);
  command.add_option({"--window", "D", "The time within which --unique applies (default 1m)"},
                     options.window, parse_duration);
  command.add_option({"--by", "HEADER,...", "Group records by these headers (default origin)"},
                     options.group_by, parse_header_names);
  command.add_option({"--max-memory", "SIZE", "Memory for counts and values (default 64M)"},
                     options.max_memory, parse_size);
  command.add_option(
      {"--max-groups", "N", "Count the drops of further groups together (default 1000)"},
      max_groups, parse_positive_count);
  filter_options.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    Limiter limiter(options);
    const auto dropped = GroupSeries::register_series(context.metrics, options.group_by, max_groups,
                                                      write_dropped_count);
    run_filter(context, filter_options, [&](const Record& record) {
      const int64_t now_millis = get_coarse_epoch_millis();
      if (limiter.should_keep(record, now_millis)) return FilterAction::pass;
      dropped->add_record(record, now_millis);
      return FilterAction::drop;
    });
    limiter.report_unused_template(context.counters.get_received_count());
    dropped->visit_aggregator(log_dropped_counts);
  });
}
