#include "tools/ev-expect/expectation_list.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace runnel::ev_expect {

using Kind = ExpectationOptions::Kind;

ExpectationList::ExpectationList(const std::vector<ExpectationOptions>& options,
                                 Regex::Options regex_options) {
  if (options.empty()) throw UsageError("no expectation is given; use --expect or --never");
  bool has_predecessor = false;
  for (const ExpectationOptions& expectation : options) {
    if (expectation.kind == Kind::then && !has_predecessor)
      throw UsageError("{}: no --expect precedes it", expectation.text);
    has_predecessor |= expectation.kind == Kind::expect;
    expectations_.emplace_back(expectation, regex_options);
  }
}

void ExpectationList::add_record(const Record& record,
                                 const Expectation::LocationFunction& get_location) {
  bool was_predecessor_met = true;  // before this record
  for (Expectation& expectation : expectations_) {
    const Kind kind = expectation.get_options().kind;
    const bool is_in_order = kind != Kind::then || was_predecessor_met;
    if (kind != Kind::never) was_predecessor_met = is_in_order && expectation.has_reached_minimum();
    expectation.add_record(record, is_in_order, get_location);
  }
}

bool ExpectationList::has_upper_bound() const {
  return std::ranges::any_of(expectations_, &Expectation::has_upper_bound);
}

bool ExpectationList::has_reached_minimums() const {
  return std::ranges::all_of(expectations_, &Expectation::has_reached_minimum);
}

std::vector<CheckResult> ExpectationList::build_results(bool has_all_input) const {
  std::vector<CheckResult> results;
  for (const Expectation& expectation : expectations_) {
    CheckResult& result = results.emplace_back(
        CheckResult{expectation.get_options().text, expectation.describe_failure()});
    if (result.failure) {
      result.evidence = expectation.get_evidence();
    } else if (!has_all_input && expectation.has_upper_bound()) {
      result.failure = "it cannot be proved without the whole input";
    } else {
      expectation.log_absent_names();
    }
  }
  return results;
}

}  // namespace runnel::ev_expect
