// The command line, in which a flag such as -H applies to the expectation before it.
#include "tools/ev-expect/expect_run.hpp"

namespace runnel::ev_expect {
namespace {

using FlagHandler = std::function<void(ExpectationOptions&, const std::string& value)>;

// Adds a flag that changes the last expectation, after it has started a new one if it has a `kind`.
void add_expectation_flag(Command& command, std::vector<ExpectationOptions>& expectations,
                          const Flag& flag, FlagHandler handle_value,
                          std::optional<ExpectationOptions::Kind> kind = {}) {
  const std::string name(split_text(flag.names, ',').front());
  const bool has_value = !flag.value_name.empty();
  command.add_ordered_flag(
      flag, has_value ? 1 : 0,
      [=, &expectations, handle_value = std::move(handle_value)](const Command::Values& values) {
        if (kind) expectations.push_back({*kind});
        if (expectations.empty()) throw UsageError("it must follow --expect, --then or --never");
        ExpectationOptions& expectation = expectations.back();
        const std::string value = has_value ? values.front() : "";
        handle_value(expectation, value);
        expectation.text += (kind ? "" : " ") + name;
        if (has_value)
          expectation.text += flag.value_name == "N" ? " " + value : " '" + value + "'";
      });
}

FlagHandler make_condition_handler(RecordCondition::Target target) {
  return [target](ExpectationOptions& expectation, const std::string& text) {
    if (target != RecordCondition::Target::body || !text.empty())
      expectation.conditions.emplace_back(target, text);
  };
}

}  // namespace

void ExpectOptions::add_flags(Command& command) {
  using enum RecordCondition::Target;
  using Kind = ExpectationOptions::Kind;
  const auto add_flag = [&](const Flag& flag, FlagHandler handle_value,
                            std::optional<Kind> kind = {}) {
    add_expectation_flag(command, expectations, flag, std::move(handle_value), kind);
  };
  command.add_list_option({"files", "FILE", "Read these files instead of stdin"}, reader.files);
  add_flag({"-e,--expect", "RE", "Start an expectation: a body matches RE"},
           make_condition_handler(body), Kind::expect);
  add_flag({"--then", "RE", "The same, after the previous expectation is met"},
           make_condition_handler(body), Kind::then);
  add_flag({"--never", "RE", "Start an expectation: no body matches RE"},
           make_condition_handler(body), Kind::never);
  add_flag({"-H,--header", "NAME=RE", "Its records also have a header that matches"},
           make_condition_handler(header));
  add_flag({"--json", "PATH=RE", "Its records also have a JSON field that matches"},
           make_condition_handler(json_field));
  add_flag({"--errors", "", "Its records are also marked"}, make_condition_handler(mark));
  add_flag({"--min", "N", "It needs at least N records (default 1)"},
           [](auto& expectation, const auto& text) { expectation.min_count = parse_count(text); });
  add_flag({"--max", "N", "It allows at most N records"},
           [](auto& expectation, const auto& text) { expectation.max_count = parse_count(text); });
  add_flag({"--count", "N", "It needs exactly N records"}, [](auto& expectation, const auto& text) {
    expectation.min_count = expectation.max_count = parse_count(text);
  });
  command.add_switch("-i,--ignore-case", "Ignore letter case in all patterns", regex.ignores_case);
  command.add_switch("-F,--fixed-strings", "Treat all patterns as literal text", regex.is_literal);
  command.add_option({"--timeout", "D", "Fail if there is no result after D"}, timeout,
                     parse_duration);
  command.add_switch("--exit-early", "Pass as soon as all expectations are met", exits_early);
  command.add_option({"--junit", "FILE", "Also write the results as JUnit XML"}, junit_path);
  reader.add_flags(command);
}

}  // namespace runnel::ev_expect
