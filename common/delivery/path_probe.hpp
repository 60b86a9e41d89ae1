// Lets a filter that has passed no record make the sink attach to the source. A sink normally
// learns of its source, and of the filters on its path, from a cursor. Without one, the filter's
// drops would never count.
//
// A sink listens on an address derived from the pipe that is its stdin. The filter follows the
// pipes from its stdout, through the stdin and stdout of each known filter in /proc, and sends
// PathProbe messages to the first listener. The sink closes the connection once it has attached.
// So a probe, like a record, reaches only a sink that is downstream of the filter.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/file.hpp"
#include "common/delivery/ack_protocol.hpp"

namespace runnel {

// Returns a closed file if stdin is not a pipe, or already has a listener. A stage that removes or
// ignores cursors holds this listener without accepting, so that no probe passes it.
File listen_for_path_probes();

// Accepts one connection on `listener`, and calls `handle_probe` for each of its messages.
void accept_path_probes(const File& listener,
                        const std::function<void(const ack_protocol::PathProbe&)>& handle_probe);

// The filter's end. A thread retries each probe, because the sink may still be starting.
class PathProber {
 public:
  PathProber() = default;
  PathProber(const PathProber&) = delete;
  // Waits briefly for the probes that are not delivered yet.
  ~PathProber();

  // Does nothing if the same probe was added before.
  void add_probe(uint32_t source_address, uint64_t filter_id);

 private:
  void run_send_loop();

  std::set<std::pair<uint32_t, uint64_t>> added_probes_;
  std::mutex mutex_;  // guards the members below
  std::condition_variable state_changed_;
  std::vector<ack_protocol::Message> pending_probes_;
  Clock::time_point exit_deadline_ = never;
  std::thread thread_;
};

}  // namespace runnel
