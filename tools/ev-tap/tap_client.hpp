// Attaches to a running stage, and prints the copies of its records without their cursors, so that
// no later sink can acknowledge them. The stage writes them to a pipe, and reports on its control
// socket how many it has omitted.
#pragma once

#include <string>
#include <vector>

#include "common/stream/output.hpp"
#include "common/stream/run_limits.hpp"

namespace runnel::ev_tap {

struct TapOptions {
  std::string stage;  // a process id, or the name of a tool
  RunLimits limits;
  bool selects_marked = false;
  std::vector<std::string> header_patterns;  // NAME=RE
  OutputOptions output;
};

// Returns when the stage exits, at `options.limits.count`, or at a shutdown request.
void run_tap(StageContext& context, const TapOptions& options);

}  // namespace runnel::ev_tap
