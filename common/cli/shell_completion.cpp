#include "common/cli/shell_completion.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace runnel {
namespace {

bool is_positional(const Flag& flag) { return !flag.names.starts_with('-'); }

bool has_path_value(const Flag& flag) {
  const std::string& value = flag.value_name;
  return value == "FILE" || value == "DIR" || value == "CSV" || value == "CONF" ||
         value == "GLOB" || (is_positional(flag) && value == "TEMPLATE");
}

std::string replace_character(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

// Returns the flag's choices separated by spaces, or an empty string if it accepts any value.
std::string get_choices(const Flag& flag) {
  const bool has_choices = !is_positional(flag) && flag.value_name.find('|') != std::string::npos;
  return has_choices ? replace_character(flag.value_name, '|', ' ') : "";
}

// Escapes `text` for a single-quoted _arguments spec.
std::string escape_for_zsh(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\'') escaped += "'\\'";
    if (c == '[' || c == ']' || c == ':' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

std::string generate_bash_completion(std::string_view tool, std::span<const Flag> flags) {
  constexpr std::string_view paths = "compopt -o default";
  std::string names;
  std::string cases;
  std::string_view positional = ":";
  for (const Flag& flag : flags) {
    if (is_positional(flag)) {
      if (has_path_value(flag)) positional = paths;
      continue;
    }
    names.append(names.empty() ? "" : " ").append(replace_character(flag.names, ',', ' '));
    if (flag.value_name.empty()) continue;
    const std::string choices = get_choices(flag);
    cases += fmt::format("    {}) {} ;;\n", replace_character(flag.names, ',', '|'),
                         choices.empty() ? std::string(has_path_value(flag) ? paths : ":")
                                         : fmt::format("words='{}'", choices));
  }
  return fmt::format(R"(# shellcheck shell=bash
_{0}() {{
  local words=''
  case $3 in
{2}    *) if [[ $2 == -* ]]; then words='{3}'; else {4}; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -F _{0} {1}
)",
                     replace_character(std::string(tool), '-', '_'), tool, cases, names,
                     positional);
}

std::string generate_zsh_completion(std::string_view tool, std::span<const Flag> flags) {
  std::string text = fmt::format("#compdef {}\n_arguments -S", tool);
  for (const Flag& flag : flags) {
    const std::string choices = get_choices(flag);
    const std::string_view default_action = is_positional(flag) ? R"(_guard "^-*" argument)" : " ";
    const std::string action = choices.empty()
                                   ? std::string(has_path_value(flag) ? "_files" : default_action)
                                   : fmt::format("({})", choices);
    const std::string value = flag.value_name.empty()
                                  ? ""
                                  : fmt::format(":{}:{}", escape_for_zsh(flag.value_name), action);
    for (const std::string_view name : split_text(flag.names, ',')) {
      text += is_positional(flag)
                  ? fmt::format(" \\\n  '*{}'", value)
                  : fmt::format(" \\\n  '*{}[{}]{}'", name, escape_for_zsh(flag.help), value);
    }
  }
  return text + "\n";
}

}  // namespace runnel
