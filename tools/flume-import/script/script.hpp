// The generated bash script: the diagnostics as comments, one function per pipeline, and the
// supervisor code that starts and stops the pipelines.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tools/flume-import/diagnostics.hpp"

namespace runnel::flume_import {

// One command of a pipeline.
class Stage {
 public:
  explicit Stage(const std::string& command) : argument_groups_{command} {}

  const std::string& get_command() const { return argument_groups_.front(); }

  // Appends `arguments`, each quoted for bash, as a group that stays on one line, such as a flag
  // and its value.
  Stage& add_arguments(std::initializer_list<std::string_view> arguments);
  // Appends `code` without quoting. Any config text in it must already be quoted.
  Stage& add_shell_code(std::string code);

  std::string to_bash(std::string_view indent) const;

 private:
  std::vector<std::string> argument_groups_;
};

// Replaces each character of `text` that is invalid in a bash identifier with '_'.
std::string to_identifier(std::string_view text);

class Script {
 public:
  // Returns true if the supervisor code uses a variable called `name`, which would shadow an
  // environment variable that the config refers to.
  static bool is_reserved_variable(std::string_view name);

  // These define a bash function. Its name is `name` as an identifier, with a numeric suffix if a
  // different function already has that name. The first two return the resulting name.
  std::string add_function(std::string_view name, const std::vector<std::string>& lines);
  // Also exports the function, so that ev-route can run it.
  std::string add_branch(std::string_view name, const std::vector<Stage>& stages);
  void add_pipeline(std::string_view name, const std::vector<Stage>& stages);

  bool has_pipelines() const { return !pipelines_.empty(); }
  std::string to_bash(std::string_view title, const Diagnostics& diagnostics) const;

 private:
  struct Function {
    std::string name;
    std::vector<std::string> lines;
  };

  std::vector<Function> functions_;
  std::vector<std::string> branches_;
  std::vector<std::string> pipelines_;
};

}  // namespace runnel::flume_import
