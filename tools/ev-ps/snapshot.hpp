// Reads the running pipelines from /proc and the control sockets. It reads no record, and a process
// that exits meanwhile is omitted.
#pragma once

#include <vector>

#include "tools/ev-ps/pipeline.hpp"

namespace runnel::ev_ps {

// Unless `pids` is empty, returns only the pipelines that have one of them as a stage or as an
// ancestor of a stage. A stage that does not respond delays it by a few seconds.
std::vector<Pipeline> take_snapshot(const std::vector<pid_t>& pids);

}  // namespace runnel::ev_ps
