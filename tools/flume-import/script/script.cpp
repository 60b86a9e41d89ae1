#include "tools/flume-import/script/script.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/script/shell_quoting.hpp"

namespace runnel::flume_import {
namespace {

constexpr size_t line_width = 100;

// The end of every script; `{}` is the list of pipeline functions.
//
// A second signal makes a tool exit without draining, so no signal may reach a tool both directly
// and through the script. The script therefore requests shutdown by closing a pipe, which can
// happen only once, and happens even if the script gets SIGKILL.
constexpr std::string_view supervisor_template = R"bash(
# Runs the pipelines until all exit, one fails or stdin closes, then sends each stage one SIGTERM.
supervise() {{
  local flow flow_pids=() flow_status=0
  for flow; do
    (trap exit TERM; "$flow") </dev/null &
    flow_pids+=($!)
  done
  trap '' TERM
  read -r <&0 &
  for flow; do wait -n || break; done
  kill 0
  for flow in "${{flow_pids[@]}}"; do wait "$flow" || flow_status=$?; done
  return "$flow_status"
}}

# supervise runs in a separate process group. A signal to this shell or its group closes its stdin.
exec 3>&1
set -m; coproc {{ supervise {} >&3 3>&-; }}; set +m
exec 4>&"${{COPROC[1]}}"-
trap 'trap "" INT TERM HUP; exec 4>&-' INT TERM HUP
wait $! || wait $! # a trapped signal interrupts the first wait
)bash";

// Joins `items` with spaces, starting at `column`. Inserts `line_break` before each item that would
// exceed `line_width`.
std::string wrap_items(const std::vector<std::string>& items, size_t column,
                       std::string_view line_break) {
  std::string text;
  for (const std::string& item : items) {
    const bool is_within_width = column + item.size() + 3 <= line_width;
    if (!text.empty()) text += is_within_width ? " " : line_break;
    column = (is_within_width || text.empty() ? column + 1
                                              : split_text(line_break, '\n').back().size()) +
             item.size();
    text += item;
  }
  return text;
}

std::string format_comment(std::string_view text) {
  return "# " + wrap_items(split_items(escape_unprintable(text), " "), 0, "\n#     ") + "\n";
}

std::string format_diagnostics(std::string_view heading, const std::set<Diagnostic>& diagnostics) {
  std::string text = diagnostics.empty() ? "" : "#\n" + format_comment(heading);
  for (const auto& [line, description] : diagnostics)
    text += format_comment(fmt::format("- line {}: {}", line, description));
  return text;
}

std::vector<std::string> format_pipeline_lines(const std::vector<Stage>& stages) {
  std::vector<std::string> lines;
  for (const Stage& stage : stages) {
    const std::string indent = lines.empty() ? "" : "  ";
    if (!lines.empty()) lines.back() += " |";
    lines.push_back(indent + stage.to_bash(lines.empty() ? "  " : "    "));
  }
  return lines;
}

}  // namespace

Stage& Stage::add_arguments(std::initializer_list<std::string_view> arguments) {
  std::vector<std::string> quoted;
  for (const std::string_view argument : arguments) quoted.push_back(quote_shell_word(argument));
  return add_shell_code(join_items(quoted, " "));
}

Stage& Stage::add_shell_code(std::string code) {
  argument_groups_.push_back(std::move(code));
  return *this;
}

std::string Stage::to_bash(std::string_view indent) const {
  return wrap_items(argument_groups_, indent.size(), fmt::format(" \\\n{}  ", indent));
}

std::string to_identifier(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return name;
}

bool Script::is_reserved_variable(std::string_view name) {
  return name == "flow" || name == "flow_pids" || name == "flow_status";
}

std::string Script::add_function(std::string_view name, const std::vector<std::string>& lines) {
  for (int number = 1;; ++number) {
    std::string unique_name = to_identifier(name) + (number == 1 ? "" : fmt::format("_{}", number));
    const auto existing = std::ranges::find(functions_, unique_name, &Function::name);
    if (existing == functions_.end())
      return functions_.emplace_back(Function{unique_name, lines}).name;
    if (existing->lines == lines) return unique_name;
  }
}

std::string Script::add_branch(std::string_view name, const std::vector<Stage>& stages) {
  std::string function = add_function(name, format_pipeline_lines(stages));
  if (std::ranges::count(branches_, function) == 0) branches_.push_back(function);
  return function;
}

void Script::add_pipeline(std::string_view name, const std::vector<Stage>& stages) {
  pipelines_.push_back(add_function(name, format_pipeline_lines(stages)));
}

std::string Script::to_bash(std::string_view title, const Diagnostics& diagnostics) const {
  std::string body;
  for (const auto& [name, purpose] : diagnostics.required_variables) {
    body += fmt::format(": \"${{{}:?must be set; {}}}\"\n", name, purpose);
  }
  for (const auto& [name, lines] : functions_) {
    body += fmt::format("\n{}() {{\n  {}\n}}\n", name, join_items(lines, "\n  "));
  }
  if (!branches_.empty()) body += fmt::format("\nexport -f {}\n", join_items(branches_, " "));

  std::string text =
      "#!/usr/bin/env bash\n" + format_comment(title) +
      format_diagnostics("Warnings to review before migrating:", diagnostics.warnings) +
      format_diagnostics("Other differences from Flume:", diagnostics.notes);
  if (body.find_first_of("'\"") != std::string::npos) {
    text +=
        "#\n# shellcheck disable=SC1003,SC1111,SC1112,SC2016,SC2088 # quoted config text is "
        "literal\n";
  }
  return text +
         "set -o pipefail\ntrap '' USR1 # SIGUSR1 makes the tools print their metrics; this shell "
         "ignores it\n" +
         body + fmt::format(supervisor_template, join_items(pipelines_, " "));
}

}  // namespace runnel::flume_import
