#include <fmt/ranges.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/cli/command.hpp"
#include "common/display/cell_format.hpp"
#include "tools/ev-ps/http_server.hpp"
#include "tools/ev-ps/listing.hpp"
#include "tools/ev-ps/reports.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_ps;

constexpr const char* examples = R"(
  ev-ps                        each pipeline, and the stage that holds it up
  ev-ps --watch 4711           the pipeline that has this process
  ev-ps --check                as a container's health probe
  ev-ps --listen 9424          serve /metrics and /healthz on loopback
)";

pid_t parse_pid(std::string_view text) {
  const auto pid = parse_integer<pid_t>(text);
  if (!pid || *pid <= 0) throw UsageError("'{}' is not a process id", text);
  return *pid;
}

Endpoint parse_http_endpoint(std::string_view text) {
  const ListenAddress address = ListenAddress::parse_address(text);
  if (address.transport != Transport::tcp) throw UsageError("'{}' is not [HOST:]PORT", text);
  return address.endpoint;
}

void check_health(const std::vector<pid_t>& pids) {
  const std::string problems = describe_health_problems(take_snapshot(pids));
  if (!problems.empty())
    throw FatalError("{}", fmt::join(split_text(trim_whitespace(problems), '\n'), "; "));
}

}  // namespace

int main(int argc, char** argv) {
  ListingOptions options;
  bool checks_health = false;
  std::optional<Endpoint> endpoint;
  Command command("ev-ps", "List the running pipelines, and name their bottlenecks.", examples);
  command.add_list_option({"pids", "PID", "Only the pipelines that have or descend from these"},
                          options.pids, parse_pid);
  command.add_switch("--json", "Print one JSON object for each pipeline", options.is_json);
  command.add_switch("--watch", "Print again every second", options.is_repeated);
  command.add_switch("--check", "Exit 1 if a stage is stalled, or none runs", checks_health);
  command.add_option({"--listen", "[HOST:]PORT", "Serve /metrics and /healthz (default 127.0.0.1)"},
                     endpoint, parse_http_endpoint);
  return command.run_main(argc, argv, [&](StageContext& context) {
    if (int{checks_health} + int{endpoint.has_value()} +
            int{options.is_json || options.is_repeated} >
        1)
      throw UsageError(
          "--check and --listen cannot be combined with each other, --json or --watch");
    context.exit_if_check_only();
    use_utf8_locale();
    raise_descriptor_limit();
    if (checks_health) return check_health(options.pids);
    if (endpoint)
      return serve_http(context, *endpoint, [&] { return take_snapshot(options.pids); });
    print_pipelines(context, options);
  });
}
