// Translates the Kafka source, sink and channel to kafka-get and kafka-put. The deprecated names of
// their settings are accepted too.
#include <algorithm>

#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"
#include "tools/flume-import/translators/kafka_client.hpp"

namespace runnel::flume_import {
namespace {

std::string read_brokers(const Section& component) {
  const auto key = component.select_key({"kafka.bootstrap.servers", "brokerList"});
  if (!component.has_key(key) && component.has_key("zookeeperConnect")) {
    component.throw_error(
        "zookeeperConnect",
        "cannot discover brokers through zookeeperConnect; set kafka.bootstrap.servers");
  }
  return join_items(split_items(component.require_value(key), ", \t"), ",");
}

bool has_common_broker(const std::string& left_list, const std::string& right_list) {
  const auto left_brokers = split_items(left_list, ",");
  const auto right_brokers = split_items(right_list, ",");
  return std::ranges::find_first_of(left_brokers, right_brokers) != left_brokers.end();
}

std::string read_channel_topic(const Section& channel) {
  return channel.read_value(channel.select_key({"kafka.topic", "topic"})).value_or("flume-channel");
}

struct ConsumerConfig {
  std::vector<std::string> topics;
  bool has_envelopes;
  std::string_view default_offset_reset;
};

PipelineBuilder create_consumer_pipeline(const Section& component,
                                         const ConsumerConfig& consumer_config) {
  Stage stage("kafka-get");
  stage.add_arguments({"-b", read_brokers(component)})
      .add_arguments({"-t", join_items(consumer_config.topics, ",")});
  stage.add_arguments(
      {"-G", component.read_value(component.select_key({"kafka.consumer.group.id", "groupId"}))
                 .value_or("flume")});
  const Section client = component.get_subsection("kafka.consumer");
  const std::string offset_reset =
      to_lower_case(client.read_constant("auto.offset.reset")
                        .value_or(std::string(consumer_config.default_offset_reset)));
  if (offset_reset == "latest") {
    stage.add_arguments({"-o", "end"});
    client.add_warning("auto.offset.reset",
                       "as in Flume, a group with no committed offsets starts at the end, which "
                       "skips records produced during the migration; to read from the "
                       "beginning, remove -o end from the script");
  } else if (offset_reset != "earliest") {
    client.add_warning("auto.offset.reset",
                       "auto.offset.reset = {} is not translated; a partition with no committed "
                       "offset starts at its beginning",
                       offset_reset);
  }
  if (consumer_config.has_envelopes) stage.add_arguments({"--flume-avro"});
  add_client_properties(client, stage);

  PipelineBuilder pipeline(component.get_name(), std::move(stage),
                           PipelineBuilder::Replay::possible);
  pipeline.add_possible_header("key");
  pipeline.add_possible_header("timestamp");
  if (consumer_config.has_envelopes) pipeline.allow_any_header();
  return pipeline;
}

// kafka-get always sets the `topic` header, but Flume does not here. An envelope can contain a
// different `topic` header, so with envelopes it is extra only if it names a consumed topic.
void mark_topic_as_extra(const ConsumerConfig& consumer_config, PipelineBuilder& pipeline) {
  if (!consumer_config.has_envelopes) return pipeline.add_extra_headers({"topic"});
  pipeline.add_conditional_extra_header(
      "topic",
      join_items(split_items(escape_regex(join_items(consumer_config.topics, ",")), ","), "|"));
}

Stage build_producer_stage(const Section& component, const std::string& topic_template) {
  for (const char* key : {"defaultPartitionId", "partitionIdHeader"}) {
    if (component.read_value(key)) {
      component.throw_error(key,
                            "cannot translate {0}: kafka-put selects partitions by key only; "
                            "remove {0}, and set the header 'key'",
                            key);
    }
  }
  Stage stage("kafka-put");
  stage.add_arguments({"-b", read_brokers(component)}).add_arguments({"-t", topic_template});
  add_client_properties(component.get_subsection("kafka.producer"), stage);
  return stage;
}

void append_envelope_producer(Stage stage, PipelineBuilder& pipeline) {
  // Keep the timestamp, because a consumer would otherwise assign a different one.
  if (pipeline.is_extra_header("timestamp")) pipeline.rename_header("timestamp", "timestamp");
  pipeline.remove_extra_headers();
  pipeline.append_stage(std::move(stage)).add_arguments({"--flume-avro"});
}

void check_topic_loop(const Section& sink, const PipelineBuilder::SourceTopicHeader& topic_header) {
  if (topic_header.is_certain && has_common_broker(topic_header.brokers, read_brokers(sink))) {
    sink.throw_error("allowTopicOverride",
                     "the source's header '{}' would send each event back to its source topic; set "
                     "allowTopicOverride = false",
                     topic_header.header);
  }
  sink.add_warning(
      "allowTopicOverride",
      "as in Flume, the source's header '{}' overrides kafka.topic, which creates a loop if source "
      "and sink use the same cluster; to prevent that, set allowTopicOverride = false",
      topic_header.header);
}

std::string build_topic_template(const Section& sink, PipelineBuilder& pipeline) {
  const auto key = sink.select_key({"kafka.topic", "topic"});
  const std::string configured_topic = sink.read_value(key).value_or("default-flume-topic");
  if (!sink.read_boolean("allowTopicOverride", true)) return escape_template(configured_topic);
  std::string topic = translate_template_setting(sink, key, configured_topic, pipeline);
  const std::string header = sink.read_header_name("topicHeader").value_or("topic");
  if (!pipeline.can_have_header(header)) return topic;

  if (pipeline.source_topic_header && pipeline.source_topic_header->header == header)
    check_topic_loop(sink, *pipeline.source_topic_header);
  pipeline.remove_extra_header(header);
  if (topic.find_first_of("%}") == std::string::npos) return "%{" + header + ":-" + topic + "}";
  // A template fallback cannot contain escapes, so a stage sets the default instead.
  pipeline.set_header(header, topic, true);
  return "%{" + header + "}";
}

// Renames headers according to the `header.*` settings of `sink`, and returns the value for
// kafka-put --headers.
std::string map_kafka_headers(const Section& sink, const std::string& topic,
                              PipelineBuilder& pipeline) {
  const Section mapping = sink.get_subsection("header");
  std::vector<std::string> kafka_headers;
  for (const std::string& header : mapping.list_keys()) {
    const auto name = mapping.read_header_name(header);
    if (!name) continue;
    kafka_headers.push_back(*name);
    if (header != "timestamp")
      pipeline.remove_extra_header(mapping.validate_header_name(header, header));
    if (header == *name) continue;
    if (header == "key" || topic.find("%{" + header) != std::string::npos ||
        header == "timestamp") {
      pipeline.add_header_edit(
          // Copy instead of renaming, because kafka-put still reads the original header.
          header, {"--extract", "(?s)(?<copy>.*)"});
      pipeline.rename_header("copy", *name);
    } else {
      pipeline.rename_header(header, *name);
    }
  }
  return join_items(kafka_headers, ",");
}

}  // namespace

std::vector<PipelineBuilder> translate_kafka_source(const Section& source,
                                                    const TranslationContext& /*context*/) {
  if (source.read_value("kafka.topics.regex", CleanupMode::preserve)) {
    source.throw_error("kafka.topics.regex",
                       "cannot translate kafka.topics.regex: kafka-get does not subscribe by "
                       "pattern; list the topics in kafka.topics");
  }
  const ConsumerConfig consumer_config{
      split_items(source.require_value(source.select_key({"kafka.topics", "topic"})), ", \t"),
      source.read_boolean("useFlumeEventFormat", false), "latest"};
  PipelineBuilder pipeline = create_consumer_pipeline(source, consumer_config);
  pipeline.add_possible_header("partition");
  pipeline.add_possible_header("offset");
  if (source.read_boolean("setTopicHeader", true)) {
    const std::string header = source.read_header_name("topicHeader").value_or("topic");
    pipeline.rename_header("topic", header);
    pipeline.source_topic_header = {header, read_brokers(source), !consumer_config.has_envelopes};
  } else {
    mark_topic_as_extra(consumer_config, pipeline);
  }
  const Section mapping = source.get_subsection("header");
  for (const std::string& header : mapping.list_keys()) {
    if (const auto name = mapping.read_header_name(header))
      pipeline.rename_header(*name, mapping.validate_header_name(header, header));
  }
  return {pipeline};
}

void translate_kafka_sink(const Section& sink, PipelineBuilder& pipeline) {
  const std::string topic = build_topic_template(sink, pipeline);
  if (sink.read_value("timestampHeader")) {
    sink.add_warning("timestampHeader",
                     "timestampHeader is ignored, and the Kafka timestamp is the produce time; to "
                     "send the event time as a header, set header.timestamp = timestamp");
  }
  Stage stage = build_producer_stage(sink, topic);
  if (!sink.read_boolean("useFlumeEventFormat", false)) {
    stage.add_arguments({"--headers", map_kafka_headers(sink, topic, pipeline)});
    pipeline.append_stage(std::move(stage));
  } else if (const auto mapped_headers = sink.get_subsection("header").list_keys();
             !mapped_headers.empty()) {
    sink.throw_error("header." + mapped_headers.front(),
                     "cannot send Kafka headers with Flume Avro envelopes; remove header.* or "
                     "useFlumeEventFormat");
  } else {
    append_envelope_producer(std::move(stage), pipeline);
  }
}

void translate_kafka_channel_writer(const Section& channel, PipelineBuilder& pipeline) {
  Stage stage = build_producer_stage(channel, escape_template(read_channel_topic(channel)));
  if (channel.read_boolean("parseAsFlumeEvent", true))
    return append_envelope_producer(std::move(stage), pipeline);
  pipeline.append_stage(std::move(stage)).add_arguments({"--headers", ""});
}

PipelineBuilder translate_kafka_channel_reader(const Section& channel) {
  const ConsumerConfig consumer_config{
      {read_channel_topic(channel)},
      channel.read_boolean("parseAsFlumeEvent", true),
      channel.read_boolean("readSmallestOffset", true) ? "earliest" : "latest"};
  PipelineBuilder pipeline = create_consumer_pipeline(channel, consumer_config);
  mark_topic_as_extra(consumer_config, pipeline);
  if (!consumer_config.has_envelopes) pipeline.add_extra_headers({"partition", "offset"});
  return pipeline;
}

}  // namespace runnel::flume_import
