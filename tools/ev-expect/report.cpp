#include "tools/ev-expect/report.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <sstream>

#include "common/display/cell_format.hpp"

namespace runnel::ev_expect {
namespace {

std::string format_evidence(const CheckResult& result) {
  std::string text;
  for (const auto& [location, reason, body, score] : result.evidence) {
    text += fmt::format("  {}{}:\n    {}\n", escape_for_display(location),
                        reason.empty() ? "" : " (" + escape_for_display(reason) + ")",
                        escape_for_display(body));
  }
  return text;
}

}  // namespace

size_t count_failures(const std::vector<CheckResult>& results) {
  return std::ranges::count_if(results,
                               [](const auto& result) { return result.failure.has_value(); });
}

std::string format_text_report(const std::vector<CheckResult>& results) {
  std::string text;
  for (const CheckResult& result : results) {
    text +=
        fmt::format("{}: {}\n", result.failure ? "FAILED" : "ok", escape_for_display(result.name));
    if (result.failure)
      text += fmt::format("  {}\n{}", escape_for_display(*result.failure), format_evidence(result));
  }
  return text;
}

std::string format_junit_report(const std::vector<CheckResult>& results) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  suite.append_attribute("name") = "ev-expect";
  suite.append_attribute("tests") = results.size();
  suite.append_attribute("failures") = count_failures(results);
  for (const CheckResult& result : results) {
    pugi::xml_node test_case = suite.append_child("testcase");
    test_case.append_attribute("classname") = "ev-expect";
    test_case.append_attribute("name") = escape_for_display(result.name).c_str();
    if (!result.failure) continue;
    pugi::xml_node failure = test_case.append_child("failure");
    failure.append_attribute("message") = escape_for_display(*result.failure).c_str();
    failure.text() = format_evidence(result).c_str();
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace runnel::ev_expect
