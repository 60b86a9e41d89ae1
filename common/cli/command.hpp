// A tool's command line and lifecycle: parse the arguments, run the stage, report errors, and
// choose the exit status. This wraps CLI11, which is slow to compile and so is included by one file
// only.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/process/stage_context.hpp"

namespace runnel {

struct Flag {
  std::string names;       // "-t,--topic"; a name without dashes is a positional argument
  std::string value_name;  // "FILE"
  std::string help;
  bool required = false;
};

class Command {
 public:
  // Receives a flag's value. If it throws UsageError, the flag's name is prepended to the message.
  using Setter = std::function<void(const std::string&)>;

  Command(const std::string& name, const std::string& summary, const std::string& examples);
  ~Command();

  void add_switch(const std::string& names, const std::string& help, bool& target);
  void add_single_flag(const Flag& flag, Setter set_value);
  void add_repeated_flag(const Flag& flag, Setter add_value);
  // For flags whose relative order matters. Each occurrence has `value_count` values, which may be
  // 0.
  using Values = std::vector<std::string>;
  void add_ordered_flag(const Flag& flag, int value_count,
                        std::function<void(const Values&)> add_value);

  template <class T, class Parse = std::identity>
  void add_option(const Flag& flag, T& target, const Parse& parse_value = {}) {
    add_single_flag(flag, [&target, parse_value = std::decay_t<Parse>(parse_value)](
                              const std::string& text) { target = parse_value(text); });
  }

  template <class T, class Parse = std::identity>
  void add_list_option(const Flag& flag, std::vector<T>& target, const Parse& parse_value = {}) {
    add_repeated_flag(
        flag, [&target, parse_value = std::decay_t<Parse>(parse_value)](const std::string& text) {
          target.emplace_back(parse_value(text));
        });
  }

  template <class T>
  void add_choice_option(const std::string& names, const std::string& help, T& target,
                         const std::vector<std::pair<std::string, T>>& choices) {
    std::string choice_list;
    for (const auto& entry : choices) choice_list += (choice_list.empty() ? "" : "|") + entry.first;
    add_option({names, choice_list, help}, target, [choice_list, choices](const std::string& text) {
      for (const auto& [word, value] : choices) {
        if (word == text) return value;
      }
      throw UsageError("'{}' is not one of {}", text, choice_list);
    });
  }

  // Parses the arguments, calls `run_stage`, and returns the exit status for main().
  using Stage = std::function<void(StageContext&)>;
  int run_main(int argc, char** argv, const Stage& run_stage);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace runnel
