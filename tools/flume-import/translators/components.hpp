// One translator for each type of Flume component. A translator throws TranslationError for a
// setting that has no equivalent in Runnel.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/flume-import/config/section.hpp"
#include "tools/flume-import/script/pipeline_builder.hpp"

namespace runnel::flume_import {

struct ImportOptions {
  std::string config_path;
  std::optional<std::string> agent_name;
  std::map<std::string, std::string> interceptor_commands;  // by Java class name
  std::vector<std::string> trusted_proxies;
};

struct TranslationContext {
  const ImportOptions& options;
  Script& script;
  // The keys of `options.interceptor_commands` that matched an interceptor of the agent.
  std::set<std::string>& overridden_classes;
};

// Maps a Flume component type, given by its alias or its class name, to its translator.
template <class TranslatorFunction>
struct TranslatorEntry {
  std::string_view alias;
  std::string_view class_name;
  TranslatorFunction* translate;
};

template <class Table>
auto find_translator(const Section& component, const Table& translators) {
  const auto found = std::ranges::find_if(translators, [&](const auto& entry) {
    return component.has_type(entry.alias, entry.class_name);
  });
  return found == translators.end() ? nullptr : found->translate;
}

// A source translator returns one pipeline. Only a Taildir source can return several.
using SourceTranslator = std::vector<PipelineBuilder>(const Section& source,
                                                      const TranslationContext& context);
SourceTranslator translate_syslog_tcp_source, translate_syslog_udp_source,
    translate_multiport_source, translate_netcat_source, translate_netcat_udp_source;
SourceTranslator translate_taildir_source, translate_spooldir_source, translate_exec_source;
SourceTranslator translate_kafka_source;

void translate_interceptor(const Section& interceptor, const TranslationContext& context,
                           PipelineBuilder& pipeline);
void translate_regex_extractor(const Section& interceptor, PipelineBuilder& pipeline);
// Returns `type` without its "$Builder" suffix, which is the form that --interceptor uses.
std::string get_interceptor_class(std::string_view type);

// A sink translator appends the final stages to `pipeline`.
using SinkTranslator = void(const Section& sink, PipelineBuilder& pipeline);
SinkTranslator translate_hdfs_sink, translate_file_roll_sink, translate_kafka_sink;

SinkTranslator translate_kafka_channel_writer;
PipelineBuilder translate_kafka_channel_reader(const Section& channel);

}  // namespace runnel::flume_import
