#include "tools/ev-tap/tap_client.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_tap;

constexpr const char* examples = R"(
  ev-tap kafka-put | ev-top                 who is sending now
  ev-tap 4711 -c 3 | ev-cat                 three records of the stage with this process id
  ev-tap hdfs-bucket --errors -H 'origin=^10\.1\.'
)";

}  // namespace

int main(int argc, char** argv) {
  TapOptions options;
  Command command("ev-tap", "Print the records that leave a running stage, or enter a sink.",
                  examples);
  command.add_option({"stage", "PID|TOOL", "The stage; a name must match only one", true},
                     options.stage);
  command.add_option({"-c,--count", "N", "Stop after N records"}, options.limits.count,
                     parse_positive_count);
  options.limits.add_timeout_flag(command);
  command.add_switch("--errors", "Print only marked records", options.selects_marked);
  command.add_list_option({"-H,--header", "NAME=RE", "This header exists and matches RE"},
                          options.header_patterns);
  options.output.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    options.limits.run_until_timeout(context, false, [&] { run_tap(context, options); });
  });
}
