#include "tools/pp-listen/transport/turn_scheduler.hpp"

#include <vector>

#include "tests/support/unit_test.hpp"

namespace runnel::pp_listen {
namespace {

constexpr int idle_sender = -1;

// Runs one round in which all connections but `idle_sender` flood, and returns the order of turns.
std::vector<int> run_flooded_round(TurnScheduler<int>& scheduler) {
  std::vector<int> order;
  scheduler.run_round([&](int handle, uint64_t work_limit) {
    order.push_back(handle);
    return handle == idle_sender ? TurnResult{1, false} : TurnResult{work_limit, true};
  });
  return order;
}

}  // namespace

TEST_CASE("a sparse connection precedes all bulk connections, which take turns") {
  TurnScheduler<int> scheduler;
  for (int handle = 0; handle < 100; ++handle) scheduler.enqueue_connection(handle);
  for (int round = 0; round < 100; ++round) run_flooded_round(scheduler);
  scheduler.enqueue_connection(idle_sender);
  CHECK(run_flooded_round(scheduler).front() == idle_sender);

  std::vector<int> turn_counts(100);
  for (int round = 0; round < 300; ++round) ++turn_counts.at(run_flooded_round(scheduler).at(0));
  CHECK(turn_counts == std::vector<int>(100, 3));
}

TEST_CASE("new connections get short turns, and do not starve a bulk connection") {
  TurnScheduler<int> scheduler;
  scheduler.enqueue_connection(0);
  run_flooded_round(scheduler);
  for (int handle = 1; handle < 100; ++handle) scheduler.enqueue_connection(handle);
  CHECK(run_flooded_round(scheduler) == std::vector{1, 2, 3, 4, 5, 6, 7, 8, 0});
}

TEST_CASE("TCP gets a round when UDP is drained, and a fixed share while it is not") {
  UdpPriority priority;
  CHECK(priority.count_tcp_rounds({0, false}) == 1);
  uint64_t round_count = 0;
  for (int turn = 0; turn < 40; ++turn)
    round_count += priority.count_tcp_rounds({UdpPriority::work_per_tcp_round / 4, true});
  CHECK(round_count == 10);
  CHECK(priority.count_tcp_rounds({3 * UdpPriority::work_per_tcp_round, true}) == 3);
}

}  // namespace runnel::pp_listen
