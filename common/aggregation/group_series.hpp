// A GroupAggregator whose groups are exported as metrics, with one label for each header.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/aggregation/group_aggregator.hpp"
#include "common/metrics/metric.hpp"

namespace runnel {

// Any thread may call it.
class GroupSeries {
 public:
  static constexpr size_t default_max_groups = 1000;

  // Appends the samples of `group`, each with `labels`.
  using SampleWriter = std::function<void(const RecordGroup& group, const MetricLabels& labels,
                                          std::vector<MetricSample>& samples)>;

  // `write_group` gets each group, each expected group that has had no record, and the remainder.
  // `write_expected_group` gets each expected group. `metrics` shares the ownership of the result,
  // so that the report at exit has the series. Throws UsageError if two labels would be the same.
  static std::shared_ptr<GroupSeries> register_series(MetricRegistry& metrics,
                                                      const std::vector<std::string>& group_by,
                                                      size_t max_groups, SampleWriter write_group,
                                                      SampleWriter write_expected_group = {});

  GroupSeries(const std::vector<std::string>& group_by, size_t max_groups);

  void add_record(const Record& record, int64_t now_millis) {
    const std::scoped_lock lock(mutex_);
    aggregator_.add_record(record, now_millis, 0);
  }

  void visit_aggregator(const std::function<void(GroupAggregator&)>& visit) {
    const std::scoped_lock lock(mutex_);
    visit(aggregator_);
  }

 private:
  MetricLabels build_labels(const RecordGroup& group) const;

  std::vector<std::string> label_names_;
  std::mutex mutex_;
  GroupAggregator aggregator_;
};

}  // namespace runnel
