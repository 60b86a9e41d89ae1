// The expectations of one run, and the order among them. --then counts only the records after the
// one with which the previous expectation has reached its minimum. --never has no part in the
// order.
#pragma once

#include <vector>

#include "tools/ev-expect/expectation.hpp"

namespace runnel::ev_expect {

struct CheckResult {
  std::string name;
  std::optional<std::string> failure;
  std::vector<Evidence> evidence;
};

class ExpectationList {
 public:
  // Throws UsageError if `options` is empty, or an expectation is invalid.
  ExpectationList(const std::vector<ExpectationOptions>& options, Regex::Options regex_options);

  void add_record(const Record& record, const Expectation::LocationFunction& get_location);

  bool has_upper_bound() const;
  bool has_reached_minimums() const;
  // Unless `has_all_input`, no maximum is proved. Logs warnings too.
  std::vector<CheckResult> build_results(bool has_all_input) const;

 private:
  std::vector<Expectation> expectations_;
};

}  // namespace runnel::ev_expect
