// Translates the exec source to its command followed by ev-cat -R. With the `shell` setting, this
// is the only case in which a config contains code. That code is passed to the shell as a quoted
// argument, and is never evaluated by the script itself.
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/script/shell_quoting.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

// Rewrites each environment reference in `command` as a shell expansion. Flume substituted the
// variable's value into the code. Here the shell expands the variable, so its value is never parsed
// as code and does not appear on the shell's command line.
std::string embed_variable_expansions(std::string_view command) {
  std::string code;
  char open_quote = 0;
  const auto append_literal = [&](std::string_view text) {
    code += text;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '\\' && open_quote != '\'') {
        ++i;
      } else if (text[i] == open_quote ||
                 (open_quote == 0 && (text[i] == '\'' || text[i] == '"'))) {
        open_quote = open_quote == 0 ? text[i] : '\0';
      }
    }
  };
  visit_segments(command, append_literal, [&](const EnvReference& reference) {
    code += open_quote == '\'' ? "'\"" + format_bash_expansion(reference) + "\"'"
                               : format_bash_expansion(reference);
  });
  return code;
}

std::vector<std::string> build_exec_arguments(const Section& source) {
  std::vector<std::string> shell = source.read_words("shell");
  const std::string command =
      source.require_value("command", shell.empty() ? CleanupMode::strip : CleanupMode::preserve);
  if (shell.empty()) {
    if (map_literals(command, [](std::string_view text) {
          return escape_characters(text, "|;&<>*'\"`$", '\\');
        }) != command) {
      source.add_warning("command",
                         "as in Flume, the command runs without a shell, so its quotes, pipes and "
                         "wildcards are literal text; set shell = /bin/sh -c to interpret them");
    }
    return split_items(command, " \t\n");
  }
  if (has_references(command) && !shell.front().ends_with("sh")) {
    source.throw_error("command",
                       "cannot expand ${{env:...}} in command unless shell is sh or a compatible "
                       "shell; read the variable in the code instead");
  }
  shell.push_back(embed_variable_expansions(command));
  return shell;
}

}  // namespace

std::vector<PipelineBuilder> translate_exec_source(const Section& source,
                                                   const TranslationContext& context) {
  // env makes the first word a program name, never a bash builtin or keyword.
  Stage command("env --");
  for (const std::string& word : build_exec_arguments(source)) command.add_arguments({word});
  std::string command_line = command.to_bash("    ");
  if (source.read_boolean("restart", false)) {
    const double restart_delay_seconds =
        static_cast<double>(source.read_integer("restartThrottle").value_or(10'000)) / 1000;
    // echo terminates a final line that has no newline. An empty line produces no record.
    command_line =
        fmt::format("while :; do {}; echo; sleep {}; done", command_line, restart_delay_seconds);
  }
  Stage reader("ev-cat -R");
  add_charset(source, "charset", reader);
  const std::string function = context.script.add_function(
      "exec_" + source.get_name(),
      {"trap : TERM", "exec < <(", "  trap 'exit 0' TERM # SIGTERM is a normal shutdown",
       "  " + command_line, ")", reader.to_bash("  ") + " && wait $!"});

  PipelineBuilder pipeline(source.get_name(), Stage(function), PipelineBuilder::Replay::impossible);
  pipeline.add_extra_headers({"timestamp"});
  return {pipeline};
}

}  // namespace runnel::flume_import
