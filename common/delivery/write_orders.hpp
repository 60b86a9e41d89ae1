// Finds the records at the end of a stream that a third-party filter, such as grep, has dropped. No
// later record of that stream may ever come, so no ack would cover them.
//
// Pipes keep the order of records across streams too. So once a sink has acknowledged a record, it
// has received all that it will get of the records that the source wrote before it.
#pragma once

#include <algorithm>
#include <deque>
#include <ranges>
#include <vector>

#include "common/delivery/ack_protocol.hpp"

namespace runnel {

// The WriteOrder messages of one source that a sink has not resolved yet.
class WriteOrders {
 public:
  // Evicting a message only delays a checkpoint until the next run.
  static constexpr size_t max_size = 100'000;

  bool empty() const { return orders_.empty(); }

  void add_order(const ack_protocol::WriteOrder& order) {
    if (orders_.size() == max_size) orders_.pop_front();
    orders_.push_back(order);
  }

  // Removes and returns the messages up to the last one whose later record `acks` cover.
  std::vector<ack_protocol::WriteOrder> take_resolved_orders(const Positions& acks) {
    const auto end = std::ranges::find_if(std::views::reverse(orders_), [&](const auto& order) {
                       return order.later_position <= get_position(acks, order.later_stream);
                     }).base();
    std::vector<ack_protocol::WriteOrder> resolved_orders(orders_.begin(), end);
    orders_.erase(orders_.begin(), end);
    return resolved_orders;
  }

  // `is_retired` is a bool(StreamId).
  template <class Predicate>
  void remove_retired_streams(Predicate is_retired) {
    std::erase_if(orders_, [&](const auto& order) { return is_retired(order.stream); });
  }

 private:
  std::deque<ack_protocol::WriteOrder> orders_;  // in the order of their later records
};

}  // namespace runnel
