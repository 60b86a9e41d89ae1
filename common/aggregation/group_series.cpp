#include "common/aggregation/group_series.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/metrics/prometheus.hpp"

namespace runnel {
namespace {

// Runnel or Prometheus gives these a meaning.
constexpr std::array<std::string_view, 10> reserved_labels{
    "tool",      "stage", "directory", "pipeline", "pid",
    "remainder", "job",   "instance",  "le",       "quantile"};

std::string derive_label_name(std::string header_name) {
  std::ranges::replace_if(header_name, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  const bool is_free =
      is_prometheus_name(header_name) && std::ranges::count(reserved_labels, header_name) == 0;
  return is_free ? header_name : "header_" + header_name;
}

}  // namespace

GroupSeries::GroupSeries(const std::vector<std::string>& group_by, size_t max_groups)
    : aggregator_(group_by, max_groups, GroupAggregator::Mode::series) {
  for (const std::string& header_name : group_by) {
    std::string name = derive_label_name(header_name);
    if (std::ranges::count(label_names_, name) > 0)
      throw UsageError("--by: two headers would have the label '{}'; remove one", name);
    label_names_.push_back(std::move(name));
  }
}

MetricLabels GroupSeries::build_labels(const RecordGroup& group) const {
  MetricLabels labels;
  for (size_t index = 0; index < label_names_.size(); ++index)
    labels.emplace_back(label_names_[index], group.values[index]);
  return labels;
}

std::shared_ptr<GroupSeries> GroupSeries::register_series(MetricRegistry& metrics,
                                                          const std::vector<std::string>& group_by,
                                                          size_t max_groups,
                                                          SampleWriter write_group,
                                                          SampleWriter write_expected_group) {
  auto series = std::make_shared<GroupSeries>(group_by, max_groups);
  metrics.register_collector(
      [series, write_group = std::move(write_group),
       write_expected_group = std::move(write_expected_group)](std::vector<MetricSample>& samples) {
        series->visit_aggregator([&](const GroupAggregator& aggregator) {
          for (const auto& [key, group] : aggregator.get_groups())
            write_group(group, series->build_labels(group), samples);
          for (const auto& [key, group] : aggregator.get_expected_groups()) {
            if (group.events == 0) write_group(group, series->build_labels(group), samples);
            write_expected_group(group, series->build_labels(group), samples);
          }
          if (aggregator.get_remainder().events > 0)
            write_group(aggregator.get_remainder(), {{"remainder", "true"}}, samples);
        });
      });
  return series;
}

}  // namespace runnel
