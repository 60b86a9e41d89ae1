#include "tools/ev-route/router.hpp"

namespace runnel::ev_route {
namespace {

std::vector<relay::Target> list_relay_targets(const RoutingTable& table,
                                              const OutputOptions& output) {
  if (output.bodies_only && !table.has_stdout())
    throw UsageError("-r applies only to unmatched records on stdout; in a branch, use ev-cat -r");
  std::vector<relay::Target> targets;
  for (const RoutingTable::Target& target : table.get_targets())
    targets.push_back({target.command, target.name, table.compute_target_id(targets.size())});
  return targets;
}

}  // namespace

Router::Router(StageContext& context, const RouterOptions& options)
    : counters_(context.counters),
      routing_table_(options.routing),
      relay_(context, list_relay_targets(routing_table_, options.output), options.output) {}

void Router::add_record(Record& record) {
  const StreamPosition stream_position = relay_.track_record(record);
  counters_.count_passed(record.get_error());
  for (const size_t index : routing_table_.select_targets(record))
    relay_.get_branch(index).write_record(record, stream_position);
}

}  // namespace runnel::ev_route
