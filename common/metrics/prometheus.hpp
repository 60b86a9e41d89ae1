// Prometheus's text format. A label value may contain any bytes, and distinct values stay distinct.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/metrics/metric.hpp"

namespace runnel {

// Returns whether `name` is valid as the name of a metric or a label.
bool is_prometheus_name(std::string_view name);

// Puts `labels` before the other labels of each sample.
void prepend_labels(std::vector<MetricSample>& samples, const MetricLabels& labels);

// Samples with the same name are written together. Each name gets the prefix "runnel_".
std::string format_prometheus_text(const std::vector<MetricSample>& samples);

}  // namespace runnel
