// Serves /metrics and /healthz. Each connection has one request, and a deadline, so an idle client
// blocks no other.
#pragma once

#include <functional>

#include "common/net/listen_address.hpp"
#include "common/process/stage_context.hpp"
#include "tools/ev-ps/pipeline.hpp"

namespace runnel::ev_ps {

using SnapshotFunction = std::function<std::vector<Pipeline>()>;

// Returns at a shutdown request.
void serve_http(StageContext& context, const Endpoint& endpoint,
                const SnapshotFunction& take_snapshot);

}  // namespace runnel::ev_ps
