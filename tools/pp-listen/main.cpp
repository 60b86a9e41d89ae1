#include "tools/pp-listen/server.hpp"

namespace {

using namespace runnel;
using namespace runnel::pp_listen;

constexpr const char* examples = R"(
  pp-listen 5240                                    loopback only
  pp-listen 0.0.0.0:5240 --proxy 10.0.0.0/24 | tag-origin | kafka-put -b kafka:9092 -t events
  pp-listen udp:0.0.0.0:514 tls:0.0.0.0:6514 --syslog --cert host.crt --key host.key
  pp-listen 0 --port-file port --count 10 --timeout 30s > got.jsonl
)";

void run_listener(StageContext& context, const ListenOptions& options) {
  options.validate_flags();
  run_server(context, options);
  if (!context.shutdown.is_requested()) options.limits.throw_if_below_count(context);
}

}  // namespace

int main(int argc, char** argv) {
  ListenOptions options;
  Command command("pp-listen",
                  "Receive events over TCP, TLS or UDP, as records that name their real sender.",
                  examples);
  options.add_flags(command);
  return command.run_main(argc, argv,
                          [&](StageContext& context) { run_listener(context, options); });
}
