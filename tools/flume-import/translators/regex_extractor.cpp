// Translates the regex_extractor interceptor. Its capture groups become named groups for ev-edit
// --extract, and a group with a time pattern is parsed by ts-extract.
#include <algorithm>

#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

// The header that one capture group sets, and the time format if the group is a timestamp.
struct CaptureTarget {
  std::string header;
  std::optional<std::string> time_format;
};

CaptureTarget parse_serializer(const Section& serializer) {
  CaptureTarget target{
      serializer.validate_header_name("name", serializer.require_constant("name"))};
  if (!serializer.has_key("type") ||
      serializer.has_type("default", "RegexExtractorInterceptorPassThroughSerializer")) {
    return target;
  }
  if (!serializer.has_type("", "RegexExtractorInterceptorMillisSerializer")) {
    serializer.throw_error("type",
                           "cannot translate a custom serializer; remove its type, and convert the "
                           "header with --interceptor");
  }
  target.time_format = serializer.require_constant("pattern");
  if (target.time_format->find('%') != std::string::npos) {
    serializer.throw_error(
        "pattern",
        "cannot translate a time pattern that contains '%', because ts-extract would parse it as a "
        "strftime format; exclude the '%' from the capture group");
  }
  return target;
}

bool is_valid_group_name(std::string_view name) {
  constexpr size_t max_name_size = 32;
  return name.size() <= max_name_size && is_variable_name(name);
}

// Appends a ts-extract stage; `locator_arguments` select the text to parse. An event without a
// match keeps the timestamp that it would have in Flume. If it would have none, a sink that needs a
// timestamp rejects the event instead of using its arrival time.
void add_timestamp_extraction(PipelineBuilder::EditArguments locator_arguments,
                              const CaptureTarget& target, PipelineBuilder& pipeline) {
  const bool is_timestamp = target.header == "timestamp";
  is_timestamp ? pipeline.add_possible_header("timestamp")
               : pipeline.add_edit({"--rename", "timestamp=own_timestamp"});
  pipeline.append_stage(Stage("ts-extract"))
      .add_arguments(locator_arguments)
      .add_arguments({"--format", *target.time_format})
      .add_arguments({"--on-miss", "keep"});
  if (is_timestamp) return;
  pipeline.add_possible_header(target.header);
  pipeline.add_edit({"--rename", "timestamp=" + target.header});
  pipeline.add_edit({"--rename", "own_timestamp=timestamp"});
}

}  // namespace

void translate_regex_extractor(const Section& interceptor, PipelineBuilder& pipeline) {
  const std::string java_pattern = interceptor.require_constant("regex", CleanupMode::preserve);
  const PcrePattern unnamed_pattern = translate_pattern_setting(interceptor, "regex", java_pattern);
  interceptor.require_constant("serializers");
  std::vector<CaptureTarget> targets;
  for (const std::string& name : interceptor.read_words("serializers")) {
    targets.push_back(
        parse_serializer(interceptor.get_subsection("serializers").get_subsection(name)));
  }
  if (targets.size() > unnamed_pattern.java_group_names.size()) {
    interceptor.add_warning("serializers",
                            "the regex has fewer capture groups ({}) than serializers ({}); the "
                            "remaining serializers are ignored, as in Flume",
                            unnamed_pattern.java_group_names.size(), targets.size());
    targets.resize(unnamed_pattern.java_group_names.size());
  }
  if (targets.empty()) return;
  if (targets.size() == 1 && targets.front().time_format) {
    return add_timestamp_extraction({"--regex", unnamed_pattern.to_pcre()}, targets.front(),
                                    pipeline);
  }

  std::vector<std::string> group_names;
  for (const auto& [header, time_format] : targets) {
    const bool is_direct = !time_format && is_valid_group_name(header) &&
                           std::ranges::count(targets, header, &CaptureTarget::header) == 1;
    group_names.push_back(is_direct ? header : fmt::format("group{}", group_names.size() + 1));
    if (!time_format) pipeline.add_possible_header(header);
  }
  pipeline.add_body_edit(
      {"--extract", translate_pattern_setting(interceptor, "regex", java_pattern, group_names)
                        .to_edit_pattern()});
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].time_format) {
      add_timestamp_extraction({"--header", group_names[i]}, targets[i], pipeline);
      pipeline.unset_header(group_names[i]);
    } else if (group_names[i] != targets[i].header) {
      pipeline.add_edit({"--rename", group_names[i] + "=" + targets[i].header});
    }
  }
}

}  // namespace runnel::flume_import
