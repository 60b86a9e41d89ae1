#include "common/stream/filter.hpp"
#include "tools/ev-grep/selector.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_grep;

constexpr const char* examples = R"(
  ev-grep -i 'timed? ?out'                     by the body
  ev-grep -v -H 'severity=^7$'                 drop debug messages
  ev-check --json | ev-grep --errors -H 'origin=^10\.1\.2\.3$' -r
)";

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter_options{.may_drop = true};
  SelectorOptions options;
  bool prints_count = false;
  std::optional<uint64_t> max_count;
  Command command("ev-grep", "Keep the records that meet all the conditions.", examples);
  command.add_option({"pattern", "RE", "The body matches this pattern"}, options.body_pattern);
  command.add_list_option({"-H,--header", "NAME=RE", "This header exists and matches RE"},
                          options.header_patterns);
  command.add_switch("--errors", "The record is marked", options.requires_mark);
  command.add_option({"--error", "RE", "The record is marked, and the mark matches"},
                     options.mark_pattern);
  command.add_switch("-v,--invert-match", "Keep the other records instead", options.is_inverted);
  command.add_switch("-i,--ignore-case", "Ignore letter case in all patterns",
                     options.regex.ignores_case);
  command.add_switch("-F,--fixed-strings", "Treat all patterns as literal text",
                     options.regex.is_literal);
  command.add_switch("-c,--count", "Print only the number of kept records", prints_count);
  command.add_option({"-m,--max-count", "N", "Stop after N kept records"}, max_count,
                     parse_positive_count);
  filter_options.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    Selector selector(options);
    WithheldRecords withheld(context);
    filter_options.withheld = &withheld;
    filter_options.writes_records = !prints_count;
    uint64_t kept_count = 0;
    run_filter(context, filter_options, [&](Record& record) {
      if (!selector.should_keep(record, withheld)) return FilterAction::drop;
      return ++kept_count == max_count ? FilterAction::pass_and_stop : FilterAction::pass;
    });
    if (prints_count) make_stdout_writer()(fmt::format("{}\n", kept_count));
  });
}
