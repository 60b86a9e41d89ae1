#include "tools/ev-expect/expect_run.hpp"

#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/display/cell_format.hpp"
#include "common/stream/output.hpp"
#include "tools/ev-expect/report.hpp"

namespace runnel::ev_expect {
namespace {

// Returns why the input does not allow a pass, or nullopt if it does.
std::optional<std::string> read_records(StageContext& context, const ExpectOptions& options,
                                        RecordReader& reader, ExpectationList& expectations) {
  const Clock::time_point deadline = options.timeout ? Clock::now() + *options.timeout : never;
  const Expectation::LocationFunction get_location = [&] { return reader.describe_location(); };
  while (reader.read_block({.deadline = deadline, .watch_stdout = true})) {
    while (const Record* record = reader.read_next_record()) {
      context.counters.count_passed(record->get_error());
      expectations.add_record(*record, get_location);
      if (options.exits_early && expectations.has_reached_minimums()) return std::nullopt;
    }
    if (Clock::now() < deadline) continue;
    return fmt::format("--timeout={} expired after {}, before the end of the input",
                       format_duration(*options.timeout),
                       format_count(context.counters.get_received_count(), "record"));
  }
  if (context.shutdown.is_requested()) return "a stop signal may have ended it early";
  if (context.counters.get_received_count() == 0) return "it has no record";
  return std::nullopt;
}

}  // namespace

void run_expectations(StageContext& context, const ExpectOptions& options) {
  use_utf8_locale();
  ExpectationList expectations(options.expectations, options.regex);
  if (options.exits_early && expectations.has_upper_bound())
    throw UsageError("--exit-early would miss a later record that fails --never, --max or --count");
  RecordReader reader(context, options.reader);
  if (options.junit_path && context.is_check_only) check_replaceable_file(*options.junit_path);
  context.exit_if_check_only();
  context.control.taps.select_input();
  // A report of an earlier run must not remain if this one is killed.
  if (options.junit_path && is_regular_file(std::filesystem::symlink_status(*options.junit_path)))
    replace_file(*options.junit_path,
                 format_junit_report({{"the input", "the run did not finish"}}));

  std::optional<std::string> input_failure;
  try {
    input_failure = read_records(context, options, reader, expectations);
  } catch (const BrokenPipeError&) {
    throw;
  } catch (const Error& error) {
    input_failure = error.what();
  }
  std::vector<CheckResult> results = expectations.build_results(!input_failure);
  const size_t failure_count = count_failures(results);
  if (input_failure) results.push_back({"the input", input_failure});
  if (options.junit_path) replace_file(*options.junit_path, format_junit_report(results));
  make_stdout_writer()(format_text_report(results));
  if (input_failure) throw FatalError("cannot accept the input: {}", *input_failure);
  if (failure_count > 0)
    throw FatalError("{} of {} failed", failure_count, format_count(results.size(), "expectation"));
}

}  // namespace runnel::ev_expect
