// Decides which connection is read next, and how much work it may cause. Work is measured as in
// RecordBuilder::get_work_done(), because short events cost far more per input byte than long ones.
//
// As in the fq_codel queueing discipline, there are two FIFO queues. A connection that has just
// become readable is *sparse*, and gets a short turn. One that still has input after a turn is
// *bulk*. Each round serves both queues, so the delay of an occasional event does not grow with the
// number of flooding connections, and neither queue starves.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

#include "common/base/units.hpp"

namespace runnel::pp_listen {

// The work limit of one turn. It is enough for a full read of typical lines.
inline constexpr uint64_t work_quantum = 256 * kibibyte;

struct TurnResult {
  uint64_t work = 0;  // must be positive
  bool has_more_input = false;
};

template <class Handle>
class TurnScheduler {
 public:
  static constexpr uint64_t min_work_limit = work_quantum / 16;

  // `handle` must not be queued already.
  void enqueue_connection(Handle handle) { sparse_queue_.push_back(handle); }
  bool empty() const { return sparse_queue_.empty() && bulk_queue_.empty(); }

  // Calls `run_turn(handle, work_limit)`, which returns a TurnResult, until each queue is empty or
  // has used half a quantum. A connection without more input leaves the scheduler.
  template <class RunTurn>
  void run_round(RunTurn run_turn) {
    const uint64_t sparse_work_limit = std::max<uint64_t>(
        min_work_limit, work_quantum / std::max<size_t>(sparse_queue_.size(), 1));
    serve_queue(sparse_queue_, sparse_work_limit, run_turn);
    serve_queue(bulk_queue_, work_quantum, run_turn);
  }

 private:
  template <class RunTurn>
  void serve_queue(std::deque<Handle>& queue, uint64_t work_limit, RunTurn& run_turn) {
    for (uint64_t work = 0; work < work_quantum / 2 && !queue.empty();) {
      const Handle handle = queue.front();
      queue.pop_front();
      const TurnResult result = run_turn(handle, work_limit);
      work += result.work;
      if (result.has_more_input) bulk_queue_.push_back(handle);
    }
  }

  std::deque<Handle> sparse_queue_;
  std::deque<Handle> bulk_queue_;
};

// Gives UDP priority over TCP, whose senders can wait. While datagrams are queued, TCP gets only
// one round for each `work_per_tcp_round` of UDP's work, so that a UDP flood cannot starve it.
class UdpPriority {
 public:
  static constexpr uint64_t work_per_tcp_round = 4 * work_quantum;

  // Accounts for a UDP turn, and returns the number of TCP rounds that follow it.
  uint64_t count_tcp_rounds(const TurnResult& udp_turn) {
    udp_work_ += udp_turn.work;
    const uint64_t round_count = udp_work_ / work_per_tcp_round;
    udp_work_ = udp_turn.has_more_input ? udp_work_ % work_per_tcp_round : 0;
    return udp_turn.has_more_input ? round_count : std::max<uint64_t>(round_count, 1);
  }

 private:
  uint64_t udp_work_ = 0;  // since the last TCP round
};

}  // namespace runnel::pp_listen
