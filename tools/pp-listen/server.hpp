// The event loop, which serves all ports on one thread. A shutdown delivers every event that the
// kernel has received.
#pragma once

#include "common/process/stage_context.hpp"
#include "tools/pp-listen/options.hpp"

namespace runnel::pp_listen {

// Returns after --count records, after --timeout, or at a shutdown request.
void run_server(StageContext& context, const ListenOptions& options);

}  // namespace runnel::pp_listen
