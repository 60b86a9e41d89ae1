#include "tools/flume-import/import.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/agent.hpp"

namespace runnel::flume_import {
namespace {

std::string select_agent(const Config& config, const ImportOptions& options) {
  const std::vector<std::string> agents = config.list_agents();
  if (agents.empty()) {
    throw FatalError("{} has no line like 'a1.sources = r1', so it is no Flume config",
                     options.config_path);
  }
  if (!options.agent_name && agents.size() == 1) return agents.front();
  if (options.agent_name && std::ranges::count(agents, *options.agent_name) > 0)
    return *options.agent_name;
  throw UsageError("-n: name one of the agents in {}: {}", options.config_path,
                   join_items(agents, ", "));
}

void log_diagnostics(const std::set<Diagnostic>& diagnostics, log::Level level,
                     const std::string& path) {
  for (const auto& [line, text] : diagnostics)
    log::write_message(level, fmt::format("{} line {}: {}", path, line, text));
}

}  // namespace

std::string import_config(std::string_view text, const ImportOptions& options) {
  if (text.find('\0') != std::string_view::npos) {
    throw FatalError(
        "{} holds NUL bytes; if it is UTF-16, convert it with iconv -f UTF-16 -t UTF-8",
        options.config_path);
  }
  Config config(text);
  const std::string agent = select_agent(config, options);
  Script script;
  std::set<std::string> overridden_classes;
  translate_agent(Section(config, agent), {options, script, overridden_classes});

  const Diagnostics& diagnostics = config.get_diagnostics();
  if (!diagnostics.errors.empty()) {
    log_diagnostics(diagnostics.errors, log::Level::error, options.config_path);
    throw FatalError("no script was written; man runnel-flume has what can be translated");
  }
  config.report_unread_settings(agent);
  log_diagnostics(diagnostics.warnings, log::Level::warning, options.config_path);
  if (!script.has_pipelines())
    throw FatalError("{} has no source and no Kafka channel with a sink, so nothing to run", agent);
  for (const auto& [type, command] : options.interceptor_commands) {
    if (!overridden_classes.contains(type))
      throw UsageError("--interceptor: {} has no interceptor of the type {}", agent, type);
  }
  return script.to_bash(fmt::format("The Flume agent {} of {}, as pipelines; see man runnel-flume.",
                                    agent, options.config_path),
                        diagnostics);
}

}  // namespace runnel::flume_import
