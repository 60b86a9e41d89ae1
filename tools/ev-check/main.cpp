#include "common/stream/filter.hpp"
#include "tools/ev-check/checker.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_check;

constexpr const char* examples = R"(
  kafka-get -b kafka:9092 -t events | ev-check --avro-schema order.avsc | ev-top
  ev-check -R --require user.id --strict < sample.jsonl > /dev/null      a CI gate
  ev-check --utf8 --match '^\d{4}-' | ev-grep --errors
)";

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter;
  CheckerOptions options;
  Command command("ev-check", "Mark the records whose bodies fail a check.", examples);
  command.add_switch("--utf8", "Require the body to be UTF-8", options.utf8);
  command.add_list_option({"--match", "RE", "Require the body to match this pattern"},
                          options.patterns);
  command.add_switch("--json", "Require the body to be one complete JSON value", options.json);
  command.add_list_option(
      {"--require", "PATH", "Require this JSON field to be present and not null"},
      options.required_paths);
  command.add_option(
      {"--avro-schema", "TEMPLATE", "Validate the JSON against the Avro schema in this file"},
      options.schema_path);
  filter.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    Checker checker(options);
    run_filter(context, filter, [&](Record& record) {
      if (!record.is_marked() && !record.is_tombstone()) {
        if (const auto error = checker.find_error(record); !error.empty())
          mark_record(record, error);
      }
      return FilterAction::pass;
    });
  });
}
