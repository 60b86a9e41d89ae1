#include "common/stream/sink.hpp"
#include "tools/ev-route/router.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_route;

constexpr const char* examples = R"(
  ... | ev-route --to 'hdfs-bucket out/%F' --to 'kafka-put -b kafka:9092 -t copy'
  ... | ev-route --by app --case pay 'hdfs-bucket pay/%F' | hdfs-bucket 'rest/%F'
  ... | ev-route --errors 'kafka-put -b kafka:9092 -t dead' | hdfs-bucket 'out/%F'
)";

}  // namespace

int main(int argc, char** argv) {
  ReaderOptions reader_options;
  RouterOptions options;
  RoutingOptions& routing = options.routing;
  Command command("ev-route", "Copy records to several pipelines, or select one by a header.",
                  examples);
  command.add_list_option({"--to", "CMD", "Send every record to this bash command"},
                          routing.copy_commands);
  command.add_option({"--by", "HEADER", "Select the command by this header"}, routing.header);
  command.add_ordered_flag(
      {"--case", "VALUE CMD", "Send the records with this header value to CMD"}, 2,
      [&](const auto& values) { routing.cases.emplace_back(values[0], values[1]); });
  command.add_option({"--default", "CMD", "Send unmatched records to CMD instead of stdout"},
                     routing.default_command);
  command.add_option({"--errors", "CMD", "Send the marked records only to CMD"},
                     routing.errors_command);
  reader_options.add_flags(command);
  options.output.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    run_sink<Router>(context, reader_options, options);
  });
}
