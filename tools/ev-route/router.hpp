// Writes each record to the branches that the routing table selects.
#pragma once

#include "common/relay/relay.hpp"
#include "tools/ev-route/routing_table.hpp"

namespace runnel::ev_route {

struct RouterOptions {
  RoutingOptions routing;
  OutputOptions output;
};

class Router {
 public:
  Router(StageContext& context, const RouterOptions& options);

  void add_record(Record& record);
  IdleOptions get_idle_options() { return relay_.get_idle_options(); }
  void process_events() { relay_.process_events(); }
  void finish_input() { relay_.finish_input(); }

 private:
  RecordCounters& counters_;
  RoutingTable routing_table_;
  relay::Relay relay_;
};

}  // namespace runnel::ev_route
