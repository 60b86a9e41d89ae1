// The outputs of ev-ps. Names and descriptions come from other processes, so each is escaped.
#pragma once

#include <string>
#include <vector>

#include "tools/ev-ps/pipeline.hpp"

namespace runnel::ev_ps {

// The table has 80 columns, and the messages under it are wrapped at `width`.
std::string format_table(const std::vector<Pipeline>& pipelines, size_t width);

// Returns one object on one line for each pipeline.
std::string format_json(const std::vector<Pipeline>& pipelines);

// Returns the metrics of all stages in Prometheus's format.
std::string format_metrics(const std::vector<Pipeline>& pipelines);

// Returns a line for each pipeline that has a stalled stage, or one if there is no pipeline. So it
// is empty if all is healthy.
std::string describe_health_problems(const std::vector<Pipeline>& pipelines);

}  // namespace runnel::ev_ps
