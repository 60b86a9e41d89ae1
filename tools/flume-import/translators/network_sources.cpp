// Translates the syslog and netcat sources to pp-listen.
#include <algorithm>

#include "common/base/text.hpp"
#include "common/record/record.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

struct ListenSettings {
  std::string_view scheme;
  std::string_view host_key;
  std::string_view ports_key = "port";
};

Stage build_listener_stage(const Section& source, const TranslationContext& context,
                           ListenSettings settings) {
  std::string host = source.read_value(settings.host_key).value_or("0.0.0.0");
  if (split_items(host, ":") != std::vector{host} && !host.starts_with('['))
    host = "[" + host + "]";
  Stage stage("pp-listen");
  for (const std::string& port : split_items(source.require_value(settings.ports_key), " \t")) {
    if (!has_references(port) && !parse_integer<uint16_t>(port)) {
      source.throw_error(settings.ports_key, "invalid port '{}'; use an integer from 0 to 65535",
                         port);
    }
    stage.add_arguments({fmt::format("{}{}:{}", settings.scheme, host, port)});
  }
  if (!context.options.trusted_proxies.empty())
    stage.add_arguments({"--proxy", join_items(context.options.trusted_proxies, ",")});
  return stage;
}

void add_line_limit(const Section& source, std::string_view key, Stage& stage) {
  const auto limit =
      static_cast<size_t>(std::max<int64_t>(source.read_integer(key).value_or(0), 0));
  if (limit > mebibyte) {
    stage.add_arguments({"--max-line", std::to_string(std::min(limit, max_body_size))});
  } else if (limit > 0) {
    source.add_note(key, "{} = {} is not applied: lines of up to 1 MiB are kept intact", key,
                    limit);
  }
}

Stage build_syslog_tcp_stage(const Section& source, const TranslationContext& context,
                             std::string_view ports_key) {
  const bool has_tls = source.read_boolean("ssl", false);
  Stage stage = build_listener_stage(source, context, {has_tls ? "tls:" : "", "host", ports_key});
  if (has_tls) {
    stage.add_arguments(
        {"--cert", source.require_variable(
                       "ssl", "cert", "the path of a PEM file with the keystore's certificate")});
    stage.add_arguments(
        {"--key", source.require_variable(
                      "ssl", "key", "the path of a PEM file with the keystore's private key")});
  }
  add_line_limit(source, "eventSize", stage);
  return stage;
}

void add_kept_fields(const Section& source, Stage& stage) {
  const std::string requested = to_lower_case(source.read_constant("keepFields").value_or("none"));
  std::vector<std::string> fields{"priority", "version", "timestamp", "hostname"};
  std::erase_if(fields,
                [&](const std::string& field) { return requested.find(field) == requested.npos; });
  if (requested == "all" || requested == "true") {
    stage.add_arguments({"--keep-raw"});
  } else if (!fields.empty()) {
    stage.add_arguments({"--keep-fields", join_items(fields, ",")});
  } else if (requested != "none" && requested != "false") {
    source.add_warning(
        "keepFields",
        "keepFields '{}' contains no known field name, so no field is kept, as in Flume",
        requested);
  }
}

PipelineBuilder create_network_pipeline(const Section& source, Stage stage) {
  PipelineBuilder pipeline(source.get_name(), std::move(stage),
                           PipelineBuilder::Replay::impossible);
  pipeline.add_extra_headers({"remote_address", "remote_port", "port"});
  return pipeline;
}

PipelineBuilder create_syslog_pipeline(const Section& source, Stage stage,
                                       std::string_view parser) {
  if (source.has_key("format.regex")) {
    source.throw_error("format.regex",
                       "cannot translate format.regex; set keepFields = all, and extract the "
                       "fields with a regex_extractor interceptor");
  }
  stage.add_arguments({"--syslog", "--as-flume", parser});
  add_kept_fields(source, stage);
  PipelineBuilder pipeline = create_network_pipeline(source, std::move(stage));
  for (const char* header : {"timestamp", "host", "Facility", "Severity", "Priority", "Version",
                             "priority", "version", "flume.syslog.status"}) {
    pipeline.add_possible_header(header);
  }
  if (const auto header = source.read_header_name("clientHostnameHeader")) {
    source.add_note("clientHostnameHeader",
                    "reverse DNS is asynchronous, so clientHostnameHeader can contain the IP "
                    "address in a new sender's first events");
    pipeline.append_stage(Stage("tag-origin")).add_arguments({"--resolve"});
    pipeline.add_extra_headers({"origin", "origin_name"});
    pipeline.set_header(*header, "%{remote_address}");
    pipeline.rename_header("origin_name", *header);
  }
  if (const auto header = source.read_header_name("clientIPHeader"))
    pipeline.rename_header("remote_address", *header);
  return pipeline;
}

}  // namespace

std::vector<PipelineBuilder> translate_syslog_tcp_source(const Section& source,
                                                         const TranslationContext& context) {
  return {create_syslog_pipeline(source, build_syslog_tcp_stage(source, context, "port"), "tcp")};
}

std::vector<PipelineBuilder> translate_syslog_udp_source(const Section& source,
                                                         const TranslationContext& context) {
  return {create_syslog_pipeline(source, build_listener_stage(source, context, {"udp:", "host"}),
                                 "udp")};
}

std::vector<PipelineBuilder> translate_multiport_source(const Section& source,
                                                        const TranslationContext& context) {
  source.add_note("",
                  "a timestamp without a time zone is parsed as UTC, as in Flume; change --tz in "
                  "the script if senders use local time");
  Stage stage = build_syslog_tcp_stage(source, context, "ports");
  PipelineBuilder pipeline =
      create_syslog_pipeline(source, stage.add_arguments({"--tz", "UTC"}), "multiport");
  if (const auto header = source.read_header_name("portHeader"))
    pipeline.rename_header("port", *header);
  return {pipeline};
}

std::vector<PipelineBuilder> translate_netcat_source(const Section& source,
                                                     const TranslationContext& context) {
  if (source.read_boolean("ack-every-event", true)) {
    source.add_warning(
        "ack-every-event",
        "pp-listen does not reply 'OK' to each line; check that no sender waits for that reply");
  }
  source.require_value("bind");
  Stage stage =
      build_listener_stage(source, context, {"", "bind"}).add_arguments({"--framing", "lf"});
  add_line_limit(source, "max-line-length", stage);
  add_charset(source, "encoding", stage);
  PipelineBuilder pipeline = create_network_pipeline(source, std::move(stage));
  pipeline.add_extra_headers({"timestamp"});
  return {pipeline};
}

std::vector<PipelineBuilder> translate_netcat_udp_source(const Section& source,
                                                         const TranslationContext& context) {
  PipelineBuilder pipeline = create_network_pipeline(
      source,
      build_listener_stage(source, context, {"udp:", "bind"}).add_arguments({"--framing", "lf"}));
  pipeline.add_extra_headers({"timestamp"});
  if (const auto header = source.read_header_name("remoteAddress")) {
    pipeline.set_header(*header, "/%{remote_address}:%{remote_port}");
  }
  return {pipeline};
}

}  // namespace runnel::flume_import
