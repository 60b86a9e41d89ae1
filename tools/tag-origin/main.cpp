#include "common/stream/filter.hpp"
#include "tools/tag-origin/tagger.hpp"

namespace {

using namespace runnel;
using namespace runnel::tag_origin;

constexpr const char* examples = R"(
  pp-listen 5240 --proxy 127.0.0.1 | tag-origin --resolve
  pp-listen 5240 | tag-origin --map owners.csv | ev-cat --format '%{owner:-?} %{@body}'
)";

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter_options;
  TaggerOptions options;
  Command command("tag-origin", "Name the sender of each record, and its owner.", examples);
  command.add_option(
      {"--map", "CSV",
       "Look up origin by the columns cidr and port (optional); other columns become headers"},
      options.map_path);
  command.add_switch("--resolve", "Set origin_name by an asynchronous reverse DNS lookup",
                     options.resolves_names);
  filter_options.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    Tagger tagger(options);
    run_filter(context, filter_options, [&](Record& record) {
      tagger.tag_record(record);
      return FilterAction::pass;
    });
  });
}
