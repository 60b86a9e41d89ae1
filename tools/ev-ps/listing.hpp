// Prints the pipelines once or repeatedly. A rate needs two snapshots, so the first output takes
// one interval.
#pragma once

#include "common/process/stage_context.hpp"
#include "tools/ev-ps/snapshot.hpp"

namespace runnel::ev_ps {

struct ListingOptions {
  std::vector<pid_t> pids;
  bool is_json = false;
  bool is_repeated = false;
};

void print_pipelines(StageContext& context, const ListingOptions& options);

}  // namespace runnel::ev_ps
