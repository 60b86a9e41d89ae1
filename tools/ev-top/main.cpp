#include "tools/ev-top/top.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_top;

constexpr const char* examples = R"(
  kafka-get -b kafka:9092 -t events | ev-check --avro-schema order.avsc | ev-top
  pp-listen udp:0.0.0.0:514 --syslog | ev-top --by host,program --sort rate
  ev-top --json -n 1 < saved.jsonl | jq -r .by.owner
)";

}  // namespace

int main(int argc, char** argv) {
  TopOptions options;
  std::vector<std::pair<std::string, SortKey>> sort_keys(sort_key_names.size());
  for (size_t i = 0; i < sort_keys.size(); ++i)
    sort_keys[i] = {std::string(sort_key_names[i]), static_cast<SortKey>(i)};

  Command command("ev-top", "Show event counts, rates and marked records for each sender.",
                  examples);
  command.add_option(
      {"--by", "HEADER,...", "Group records by these headers (default origin,app,owner)"},
      options.group_by, parse_header_names);
  command.add_option(
      {"--expect", "FILE", "Add a row for each sender in this CSV file that is absent"},
      options.expected_path);
  command.add_choice_option("--sort", "Sort the rows by this column (default marked)",
                            options.sort_key, sort_keys);
  command.add_option(
      {"-n,--top", "N", "Maximum number of rows in the report (default 100; all with --json)"},
      options.max_rows, parse_count);
  command.add_switch("--report", "Disable the live view, even on a terminal",
                     options.is_report_only);
  command.add_switch("--json", "Print the report as JSON, one object per line", options.is_json);
  options.reader.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) { run_top(context, options); });
}
