#include "tools/flume-import/translators/agent.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "tools/flume-import/config/agent_topology.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

constexpr const char* discard_command = "ev-cat --ack >/dev/null";

void translate_logger_sink(const Section& sink, PipelineBuilder& pipeline) {
  sink.add_note("", "each event is printed to stdout as a complete JSON record");
  pipeline.append_stage(Stage("ev-cat --ack"));
  pipeline.append_stage(Stage(
      "(trap '' TERM; exec stdbuf -oL cut -b 1-) # line-buffered, so pipelines do not interleave"));
}

void translate_null_sink(const Section& /*sink*/, PipelineBuilder& pipeline) {
  pipeline.append_stage(Stage(discard_command));
}

constexpr std::array<TranslatorEntry<SourceTranslator>, 9> source_translators{{
    {"syslogtcp", "SyslogTcpSource", translate_syslog_tcp_source},
    {"multiport_syslogtcp", "MultiportSyslogTCPSource", translate_multiport_source},
    {"syslogudp", "SyslogUDPSource", translate_syslog_udp_source},
    {"netcat", "NetcatSource", translate_netcat_source},
    {"netcatudp", "NetcatUdpSource", translate_netcat_udp_source},
    {"taildir", "TaildirSource", translate_taildir_source},
    {"spooldir", "SpoolDirectorySource", translate_spooldir_source},
    {"exec", "ExecSource", translate_exec_source},
    {"kafka", "KafkaSource", translate_kafka_source},
}};

constexpr std::array<TranslatorEntry<SinkTranslator>, 5> sink_translators{{
    {"hdfs", "HDFSEventSink", translate_hdfs_sink},
    {"kafka", "KafkaSink", translate_kafka_sink},
    {"file_roll", "RollingFileSink", translate_file_roll_sink},
    {"logger", "LoggerSink", translate_logger_sink},
    {"null", "NullSink", translate_null_sink},
}};

template <class Table>
auto require_translator(const Section& component, const Table& translators) {
  if (const auto translator = find_translator(component, translators)) return translator;
  const std::string type = component.require_constant("type");
  if (component.has_type("avro", "AvroSource") || component.has_type("thrift", "ThriftSource") ||
      component.has_type("", "AvroSink") || component.has_type("", "ThriftSink")) {
    component.throw_error("type",
                          "cannot translate type {}: RPC between agents is unsupported; connect "
                          "the agents with a Kafka channel",
                          type);
  }
  NameList aliases;
  for (const auto& entry : translators) aliases.emplace_back(entry.alias);
  component.throw_error("type", "cannot translate type {}; use one of {}, or see runnel-flume(7)",
                        type, join_items(aliases, ", "));
}

bool is_kafka_channel(const Section& channel) { return channel.has_type("kafka", "KafkaChannel"); }

bool is_durable_channel(const Section& channel) {
  if (channel.has_type("memory", "MemoryChannel")) return false;
  if (channel.has_type("file", "FileChannel") ||
      channel.has_type("spillablememory", "SpillableMemoryChannel")) {
    return true;
  }
  channel.throw_error("type",
                      "cannot translate channel type {}; use a memory, file or Kafka channel",
                      channel.require_constant("type"));
}

void add_spool(const Section& channel, const std::string& name, PipelineBuilder& pipeline) {
  channel.add_warning(
      "",
      "events stored in Flume's channel are not migrated; wait until it is empty before migrating");
  if (pipeline.can_replay())
    return channel.add_note("", "no ev-spool stage is needed, because the source is replayable");
  if (!channel.get_subsection("encryption").list_keys().empty()) {
    channel.throw_error("",
                        "cannot translate encryption.*: ev-spool does not encrypt; put dataDirs on "
                        "an encrypted file system, and remove encryption.*");
  }
  const NameList directories = split_items(channel.read_value("dataDirs").value_or(""), ",");
  const std::string directory =
      directories.empty() ? EnvReference{"HOME"}.to_placeholder() + "/.flume/file-channel/data"
                          : std::string(trim_whitespace(directories.front()));
  pipeline.append_stage(Stage("ev-spool"))
      .add_arguments({to_path_argument(directory) + "/runnel-" + to_identifier(name)});
}

class AgentTranslator {
 public:
  AgentTranslator(const Section& agent, const TranslationContext& context)
      : diagnostics_(agent.get_diagnostics()), context_(context), topology_(agent) {}

  void translate_components() {
    for (const Section& source : topology_.get_sources()) add_source(source);
    for (const Section& channel : topology_.get_channels()) {
      diagnostics_.try_translation([&] {
        is_kafka_channel(channel) ? add_channel_reader(channel) : warn_if_unconnected(channel);
      });
    }
  }

 private:
  void add_source(const Section& source) {
    // This placeholder remains if the source cannot be translated, so that its interceptors,
    // channels and sinks are still checked.
    std::vector<PipelineBuilder> pipelines{
        PipelineBuilder(source.get_name(), Stage(""), PipelineBuilder::Replay::impossible)};
    diagnostics_.try_translation(
        [&] { pipelines = require_translator(source, source_translators)(source, context_); });
    for (PipelineBuilder& pipeline : pipelines) {
      for (const Section& interceptor : source.list_components("interceptors")) {
        diagnostics_.try_translation(
            [&] { translate_interceptor(interceptor, context_, pipeline); });
      }
      diagnostics_.try_translation(
          [&] { add_selector(topology_.parse_selector(source), pipeline); });
      context_.script.add_pipeline("from_" + pipeline.get_name(), pipeline.get_stages());
    }
  }

  void add_selector(const ChannelSelector& channel_selector, PipelineBuilder& pipeline) {
    if (channel_selector.cases.empty())
      return add_replication(channel_selector.default_channels, "", pipeline);
    pipeline.remove_extra_header(*channel_selector.header);
    Stage route("ev-route");
    route.add_arguments({"--by", *channel_selector.header});
    for (const auto& [value, channels] : channel_selector.cases) {
      for (const std::string& channel : channels)
        route.add_arguments({"--case", value, add_branch({channel}, "", pipeline)});
    }
    // With several default channels, each runs in a nested branch. That is a different process from
    // the branch of a case with the same channel, so the suffix gives it a separate spool.
    route.add_arguments(
        {"--default",
         add_branch(channel_selector.default_channels,
                    channel_selector.default_channels.size() > 1 ? "_default" : "", pipeline)});
    pipeline.append_stage(std::move(route));
  }

  // Sends every record to each of `channels`, or discards it if there are none. `name_suffix` is
  // appended to the names of their spool directories.
  void add_replication(const NameList& channels, const std::string& name_suffix,
                       PipelineBuilder& pipeline) {
    if (channels.size() == 1) {
      return diagnostics_.try_translation(
          [&] { add_channel(topology_.get_channel(channels.front()), name_suffix, pipeline); });
    }
    Stage stage(channels.empty() ? discard_command : "ev-route");
    for (const std::string& channel : channels)
      stage.add_arguments({"--to", add_branch({channel}, name_suffix, pipeline)});
    pipeline.append_stage(std::move(stage));
  }

  // Defines the function of an ev-route branch that feeds `channels`, and returns its name.
  std::string add_branch(const NameList& channels, const std::string& name_suffix,
                         const PipelineBuilder& parent) {
    PipelineBuilder pipeline = parent.create_branch();
    add_replication(channels, name_suffix, pipeline);
    return context_.script.add_branch(channels.empty() ? "drop" : "to_" + join_items(channels, "_"),
                                      pipeline.get_stages());
  }

  void add_channel(const Section& channel, const std::string& name_suffix,
                   PipelineBuilder& pipeline) {
    connected_channels_.insert(channel.get_name());
    if (pipeline.source_topic_header)
      source_topic_headers_[channel.get_name()] = pipeline.source_topic_header;
    if (is_kafka_channel(channel)) return translate_kafka_channel_writer(channel, pipeline);
    if (is_durable_channel(channel))
      add_spool(channel, channel.get_name() + "_" + pipeline.get_name() + name_suffix, pipeline);
    const auto sink = topology_.select_sink(channel);
    if (!sink)
      channel.throw_error(
          "", "no sink reads this channel; add a sink, or remove the channel from its sources");
    require_translator(*sink, sink_translators)(*sink, pipeline);
  }

  // Adds the pipeline that consumes a Kafka channel, if the agent has a sink for it.
  void add_channel_reader(const Section& channel) {
    const auto sink = topology_.select_sink(channel);
    if (!sink) return;
    PipelineBuilder pipeline = translate_kafka_channel_reader(channel);
    pipeline.source_topic_header = source_topic_headers_[channel.get_name()];
    require_translator(*sink, sink_translators)(*sink, pipeline);
    context_.script.add_pipeline("from_" + pipeline.get_name(), pipeline.get_stages());
  }

  void warn_if_unconnected(const Section& channel) const {
    if (!connected_channels_.contains(channel.get_name()))
      channel.add_warning("",
                          "this channel and its sinks are omitted, because no source writes to it");
  }

  Diagnostics& diagnostics_;
  const TranslationContext& context_;
  AgentTopology topology_;
  std::set<std::string> connected_channels_;
  std::map<std::string, std::optional<PipelineBuilder::SourceTopicHeader>>
      // By channel name: the topic header set by the Kafka source that feeds the channel.
      source_topic_headers_;
};

}  // namespace

void translate_agent(const Section& agent, const TranslationContext& context) {
  agent.get_diagnostics().try_translation(
      [&] { AgentTranslator(agent, context).translate_components(); });
}

}  // namespace runnel::flume_import
