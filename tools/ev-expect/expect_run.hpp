// Reads the input, and reports on the expectations. It passes only if it has read a record, and has
// seen the end of the input or no later record could make it fail.
#pragma once

#include "common/stream/record_reader.hpp"
#include "tools/ev-expect/expectation.hpp"

namespace runnel::ev_expect {

struct ExpectOptions {
  ReaderOptions reader;
  std::vector<ExpectationOptions> expectations;
  Regex::Options regex{};
  std::optional<Duration> timeout;
  bool exits_early = false;
  std::optional<std::string> junit_path;

  void add_flags(Command& command);
};

// Throws FatalError after the report if a check has failed.
void run_expectations(StageContext& context, const ExpectOptions& options);

}  // namespace runnel::ev_expect
