// The results as text and as JUnit XML. Neither contains a control character of a record.
#pragma once

#include <string>
#include <vector>

#include "tools/ev-expect/expectation_list.hpp"

namespace runnel::ev_expect {

size_t count_failures(const std::vector<CheckResult>& results);

// Has a line for each result, which the reason and the evidence of a failure follow.
std::string format_text_report(const std::vector<CheckResult>& results);

std::string format_junit_report(const std::vector<CheckResult>& results);

}  // namespace runnel::ev_expect
