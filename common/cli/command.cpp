#include "common/cli/command.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>

#include "common/base/environment.hpp"
#include "common/base/file.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/library_version.hpp"
#include "common/base/units.hpp"
#include "common/cli/metrics_reporter.hpp"
#include "common/cli/shell_completion.hpp"
#include "common/log/log.hpp"
#include "common/process/shutdown.hpp"
#include "common/process/stage_context.hpp"

namespace runnel {
namespace {

const LibraryVersion cli11_library("CLI11", []() -> std::string { return CLI11_VERSION; });

// If a standard descriptor is closed, the next file that is opened takes its number and receives
// our output. Opening /dev/null in the opposite direction reserves the number, and I/O on it still
// fails.
void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

void print_to_stdout(const std::string& text) {
  File::duplicate_descriptor(STDOUT_FILENO, "stdout").write_bytes(text);
}

std::string format_version_text() {
  std::string text = fmt::format("{} (Runnel) {}\n", log::get_tool_name(), RUNNEL_VERSION);
  for (const auto& [name, version] : LibraryVersion::get_registry())
    text += fmt::format("{} {}\n", name, version());
  return text;
}

// CLI11 parses "[a,b]" as a list of two values, but here it is a regex or a glob. A NUL after the
// bracket, which no real argument can contain, prevents that.
std::string escape_trailing_bracket(std::string argument) {
  if (argument.ends_with(']')) argument += '\0';
  return argument;
}

std::string unescape_trailing_bracket(const std::string& value) {
  return value.substr(0, value.find('\0'));
}

// Aborts the parsing before CLI11 reports a missing required argument.
struct CompletionRequest : Error {
  using ScriptGenerator = decltype(&generate_bash_completion);

  explicit CompletionRequest(ScriptGenerator generator)
      : Error(ExitCode::ok, "shell completions were requested"), generate_script(generator) {}

  ScriptGenerator generate_script;
};

}  // namespace

struct Command::Parser {
  CLI::App app;
  bool quiet = false;
  bool verbose = false;
  bool strict = false;
  bool is_check_only = false;
  Duration stop_timeout = default_stop_timeout;
  std::optional<std::string> metrics_file;
  std::vector<Flag> flags{{"-h,--help", "", "Show this help"},
                          {"--version", "", "Show the version"}};
  // These exist once the arguments are parsed.
  std::optional<StageContext> context;
  std::optional<ShutdownSignalHandler> signal_handler;

  CLI::Option* add_flag_with_values(const Flag& flag,
                                    std::function<void(const Values&)> set_values);
  CLI::Option* add_flag_with_setter(const Flag& flag, Setter set_value);
  bool parse_arguments(int argc, char** argv);
  void parse_and_run(int argc, char** argv, const Stage& run_stage);
};

CLI::Option* Command::Parser::add_flag_with_values(const Flag& flag,
                                                   std::function<void(const Values&)> set_values) {
  flags.push_back(flag);
  const auto set_values_or_throw = [names = flag.names,
                                    set_values = std::move(set_values)](Values values) {
    std::ranges::transform(values, values.begin(), unescape_trailing_bracket);
    try {
      set_values(values);
    } catch (const UsageError& error) {
      throw UsageError("{}: {}", split_text(names, ',').back(), error.what());
    }
    return true;
  };
  return app.add_option(flag.names, CLI::callback_t(set_values_or_throw), flag.help)
      ->type_name(flag.value_name)
      ->required(flag.required);
}

CLI::Option* Command::Parser::add_flag_with_setter(const Flag& flag, Setter set_value) {
  return add_flag_with_values(flag, [set_value = std::move(set_value)](const Values& values) {
    for (const std::string& value : values) set_value(value);
  });
}

// Returns false if it has printed the help, the version or completions, and the stage must not run.
bool Command::Parser::parse_arguments(int argc, char** argv) {
  Values reversed_arguments;
  for (int i = argc - 1; i > 0; --i) reversed_arguments.push_back(escape_trailing_bracket(argv[i]));
  try {
    app.parse(std::move(reversed_arguments));
  } catch (const CLI::CallForHelp&) {
    print_to_stdout(app.help());
    return false;
  } catch (const CLI::CallForVersion&) {
    print_to_stdout(format_version_text());
    return false;
  } catch (const CompletionRequest& request) {
    print_to_stdout(request.generate_script(app.get_name(), flags));
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}; see {} --help", error.what(), app.get_name());
  }
  for (const std::string& unparsed : app.remaining()) {
    const std::string argument = unescape_trailing_bracket(unparsed);
    if (argument == "--") continue;
    // A bare word, or the text after '=', may be a password whose -X or '=' was omitted, so neither
    // is quoted.
    const bool is_named = argument.starts_with('-') || argument.find('=') != std::string::npos;
    const std::string_view display_text =
        is_named ? argument.c_str() : *(std::find(argv + 1, argv + argc, argument) - 1);
    throw UsageError("unexpected argument {}'{}'; see {} --help", is_named ? "" : "after ",
                     split_text(display_text, '=').front(), app.get_name());
  }
  return true;
}

void Command::Parser::parse_and_run(int argc, char** argv, const Stage& run_stage) {
  if (!parse_arguments(argc, argv)) return;
  if (verbose) log::set_level(log::Level::debug);
  if (quiet) log::set_level(log::Level::error);
  signal_handler.emplace(context.emplace(stop_timeout).shutdown);
  context->is_check_only = is_check_only || get_environment_variable("RUNNEL_CHECK") == "1";
  // A variable that was exported by mistake must not make a tool succeed in silence.
  if (context->is_check_only && !is_check_only)
    log::info("RUNNEL_CHECK=1 is set, so only the options and their files are validated");
  // The file may be that of the running pipeline, which this one is to replace.
  if (context->is_check_only && metrics_file)
    check_replaceable_file(*std::exchange(metrics_file, {}));
  const MetricsReporter reporter(*context, metrics_file);
  context->is_strict = strict;
  run_stage(*context);
  // After a stop signal the status stays 0, because a service manager would take 1 for a failed
  // stop.
  if (context->data_loss.get_loss_count() > 0 && !has_received_stop_signal())
    throw FatalError("failing because data was lost; the messages above name it");
  if (const uint64_t marked_count =
          context->counters.get_marked_count() + context->counters.get_withheld_count();
      strict && marked_count > 0) {
    throw FatalError("failing because of --strict: {} marked",
                     format_count(marked_count, "record"));
  }
}

Command::Command(const std::string& name, const std::string& summary, const std::string& examples)
    : parser_(std::make_unique<Parser>()) {
  reserve_standard_descriptors();
  log::set_tool_name(name);
  CLI::App& app = parser_->app;
  app.name(name)->description(summary)->allow_extras();
  app.footer(fmt::format("Examples:{}\nThe manual: man {}", examples, name));
  app.set_help_flag(parser_->flags[0].names, parser_->flags[0].help);
  app.set_version_flag(parser_->flags[1].names, RUNNEL_VERSION, parser_->flags[1].help);
}

Command::~Command() = default;

void Command::add_switch(const std::string& names, const std::string& help, bool& target) {
  parser_->flags.push_back({names, "", help});
  parser_->app.add_flag(names, target, help);
}

void Command::add_single_flag(const Flag& flag, Setter set_value) {
  parser_->add_flag_with_setter(flag, std::move(set_value));
}

void Command::add_repeated_flag(const Flag& flag, Setter add_value) {
  CLI::Option* option = parser_->add_flag_with_setter(flag, std::move(add_value))->take_all();
  if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
}

void Command::add_ordered_flag(const Flag& flag, int value_count,
                               std::function<void(const Values&)> add_value) {
  CLI::Option* option =
      parser_->add_flag_with_values(flag, std::move(add_value))->trigger_on_parse();
  if (value_count == 0) {
    option->expected(0)->disable_flag_override();
  } else {
    option->type_size(value_count);
  }
}

int Command::run_main(int argc, char** argv, const Stage& run_stage) {
  if (std::ranges::count(parser_->flags, "--check", &Flag::names) == 0)
    add_switch("--check", "Only validate the options and their files", parser_->is_check_only);
  add_switch("--strict", "Exit 1 if any record was marked", parser_->strict);
  add_option({"--stop-timeout", "D", "Time to finish after SIGINT or SIGTERM (default 60s)"},
             parser_->stop_timeout,
             [](const std::string& text) { return std::max(parse_duration(text), Duration(1)); });
  add_option({"--metrics-file", "FILE", "Write the tool's metrics here, for Prometheus"},
             parser_->metrics_file);
  add_switch("-q,--quiet", "Show errors only", parser_->quiet);
  add_switch("--verbose", "Show debug messages too", parser_->verbose);
  add_ordered_flag({"--completion", "bash|zsh", "Print this shell's completions"}, 1,
                   [](const Values& shell) {
                     if (shell[0] != "bash" && shell[0] != "zsh")
                       throw UsageError("'{}' is not one of bash|zsh", shell[0]);
                     throw CompletionRequest{shell[0] == "bash" ? generate_bash_completion
                                                                : generate_zsh_completion};
                   });

  std::optional<Error> fatal_error;
  try {
    parser_->parse_and_run(argc, argv, run_stage);
  } catch (const BrokenPipeError&) {
    exit_with_signal(SIGPIPE);
  } catch (const CheckPassed& result) {
    log::debug("{}", result.what());
  } catch (const Error& error) {
    fatal_error = error;
  } catch (const std::bad_alloc&) {
    fatal_error = FatalError("out of memory");
  } catch (const std::exception& error) {
    fatal_error = FatalError("{}", error.what());
  }
  log::flush_suppressed_warnings();
  if (parser_->context) {
    parser_->context->data_loss.log_pending_losses(never);
    parser_->context->counters.log_summary();
  }
  if (fatal_error) log::write_message(log::Level::error, fatal_error->what());
  return static_cast<int>(fatal_error ? fatal_error->get_exit_code() : ExitCode::ok);
}

}  // namespace runnel
