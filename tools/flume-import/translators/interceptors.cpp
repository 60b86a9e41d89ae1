// Translates Flume's built-in interceptors to ev-edit, ev-grep and ts-extract, and any other
// interceptor to the command given with --interceptor.
#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/regex/regex.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

void translate_timestamp_interceptor(const Section& interceptor, PipelineBuilder& pipeline) {
  const std::string header =
      interceptor.read_header_name(interceptor.select_key({"headerName", "header"}))
          .value_or("timestamp");
  const bool preserve_existing = interceptor.read_boolean("preserveExisting", false);
  if (header == "timestamp" && pipeline.is_extra_header(header)) {
    interceptor.add_note("", "no stage is needed, because the source sets the timestamp header");
    return pipeline.rename_header(header, header);
  }
  pipeline.set_header(header, "%{@now}", preserve_existing);
}

void translate_host_interceptor(const Section& interceptor, PipelineBuilder& pipeline) {
  pipeline.set_header(interceptor.read_header_name("hostHeader").value_or("host"),
                      interceptor.read_boolean("useIP", true) ? "%[IP]" : "%[FQDN]",
                      interceptor.read_boolean("preserveExisting", false));
}

void translate_static_interceptor(const Section& interceptor, PipelineBuilder& pipeline) {
  pipeline.set_header(interceptor.read_header_name("key").value_or("key"),
                      escape_template(interceptor.read_value("value").value_or("value")),
                      interceptor.read_boolean("preserveExisting", true));
}

std::vector<std::string> parse_from_list(const Section& interceptor) {
  const std::string list = interceptor.read_constant("fromList").value_or("");
  const std::string java_pattern =
      interceptor.read_constant("fromListSeparator", CleanupMode::preserve).value_or(R"(\s*,\s*)");
  Regex separator(translate_pattern_setting(interceptor, "fromListSeparator", java_pattern)
                      .to_pcre("(?:", R"()(?<!\G))"));
  std::vector<std::string> names;
  std::string_view remaining = list;
  for (; separator.find_match(remaining) == Regex::Result::match;
       remaining.remove_prefix(separator.get_match_end())) {
    names.emplace_back(remaining.substr(0, separator.get_match_begin()));
  }
  names.emplace_back(remaining);
  std::erase(names, "");
  return names;
}

void translate_remove_header(const Section& interceptor, PipelineBuilder& pipeline) {
  if (const auto name = interceptor.read_constant("withName")) pipeline.unset_header(*name);
  for (const std::string& name : parse_from_list(interceptor)) pipeline.unset_header(name);
  if (const auto java_pattern = interceptor.read_constant("matching", CleanupMode::preserve)) {
    const PcrePattern pattern = translate_pattern_setting(interceptor, "matching", *java_pattern);
    pipeline.add_edit({"--unset-matching", pattern.to_pcre()});
    Regex name_regex(pattern.to_pcre("^(?:", ")$"));
    if (pipeline.source_topic_header &&
        name_regex.find_match(pipeline.source_topic_header->header) == Regex::Result::match)
      pipeline.source_topic_header.reset();
  }
}

void translate_uuid_interceptor(const Section& interceptor, PipelineBuilder& pipeline) {
  const std::string header = interceptor.read_header_name("headerName").value_or("id");
  const bool preserve_existing = interceptor.read_boolean("preserveExisting", true);
  if (const auto prefix = interceptor.read_value("prefix")) {
    pipeline.add_edit({"--uuid", "new_uuid"});
    pipeline.set_header(header, escape_template(*prefix) + "%{new_uuid}", preserve_existing);
    return pipeline.unset_header("new_uuid");
  }
  if (!preserve_existing && pipeline.can_have_header(header)) pipeline.unset_header(header);
  pipeline.add_possible_header(header);
  pipeline.add_edit({"--uuid", header});
}

void translate_regex_filter(const Section& interceptor, PipelineBuilder& pipeline) {
  const std::string java_pattern =
      interceptor.read_constant("regex", CleanupMode::preserve).value_or(".*");
  const PcrePattern pattern = translate_pattern_setting(interceptor, "regex", java_pattern);
  Stage& grep = pipeline.append_stage(Stage("ev-grep"));
  if (interceptor.read_boolean("excludeEvents", false)) grep.add_arguments({"-v"});
  grep.add_arguments({"--", pattern.to_pcre()});
}

void translate_search_replace(const Section& interceptor, PipelineBuilder& pipeline) {
  const PcrePattern pattern = translate_pattern_setting(
      interceptor, "searchPattern",
      interceptor.require_constant("searchPattern", CleanupMode::preserve));
  const std::string java_replacement =
      interceptor.read_constant("replaceString", CleanupMode::preserve).value_or("");
  const std::string replacement = convert_setting(interceptor, "replaceString", [&] {
    return translate_replacement(java_replacement, pattern);
  });
  if (!is_utf8_name(interceptor.read_constant("charset").value_or("UTF-8"))) {
    if (!std::ranges::all_of(pattern.text + replacement, is_ascii) || pattern.needs_utf_mode) {
      interceptor.throw_error("charset",
                              "cannot match or insert non-ASCII characters in a charset other than "
                              "UTF-8; convert the input at the source, and remove charset");
    }
    interceptor.add_warning("charset",
                            "charset is not UTF-8, so bodies are matched as bytes and a match can "
                            "start inside a multi-byte character");
  }
  pipeline.add_body_edit({"--replace", pattern.to_edit_pattern(), replacement});
}

constexpr std::array<TranslatorEntry<void(const Section&, PipelineBuilder&)>, 8>
    interceptor_translators{{
        {"timestamp", "TimestampInterceptor", translate_timestamp_interceptor},
        {"host", "HostInterceptor", translate_host_interceptor},
        {"static", "StaticInterceptor", translate_static_interceptor},
        {"remove_header", "RemoveHeaderInterceptor", translate_remove_header},
        {"uuid", "UUIDInterceptor", translate_uuid_interceptor},
        {"regex_filter", "RegexFilteringInterceptor", translate_regex_filter},
        {"regex_extractor", "RegexExtractorInterceptor", translate_regex_extractor},
        {"search_replace", "SearchAndReplaceInterceptor", translate_search_replace},
    }};

}  // namespace

std::string get_interceptor_class(std::string_view type) {
  return std::string(split_text(type, '$').front());
}

void translate_interceptor(const Section& interceptor, const TranslationContext& context,
                           PipelineBuilder& pipeline) {
  const std::string type = get_interceptor_class(interceptor.require_constant("type"));
  if (const auto override_entry = context.options.interceptor_commands.find(type);
      override_entry != context.options.interceptor_commands.end()) {
    pipeline.remove_extra_header(
        // Otherwise a Kafka sink would treat the extra `topic` header as one that the command set.
        "topic");
    pipeline.append_stage(Stage(context.script.add_function(
        "intercept_" + interceptor.get_name(),
        {"trap '' INT TERM # ignore stop signals, so that the command drains its input",
         override_entry->second})));
    context.overridden_classes.insert(type);
    return pipeline.invalidate_header_state();
  }
  const auto translator = find_translator(interceptor, interceptor_translators);
  if (translator == nullptr) {
    interceptor.throw_error("type",
                            "cannot translate custom Java interceptor {0}; supply an equivalent "
                            "command with --interceptor '{0}=CMD'",
                            type);
  }
  translator(interceptor, pipeline);
}

}  // namespace runnel::flume_import
