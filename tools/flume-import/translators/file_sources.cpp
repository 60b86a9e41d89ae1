// Translates the Taildir and spooling directory sources to dir-tail.
#include <algorithm>

#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

constexpr int max_spool_directory_depth = 5;

// Taildir file groups with the same name regex and headers, which one dir-tail process can serve.
struct FileGroups {
  std::string name;  // the name of the first group
  std::vector<std::string> globs;
  std::optional<std::string> name_regex;
  std::map<std::string, std::string> headers;
};

FileGroups parse_file_group(const Section& source, const std::string& group) {
  const std::string key = "filegroups." + group;
  std::string path = source.require_value(key);
  std::vector<std::string> parts = split_items(path, "/");
  if (parts.empty() || has_references(parts.back())) {
    path = source.require_constant(key) + (parts.empty() ? "." : "");
    parts = split_items(path, "/");
  }
  const std::string& regex = parts.back();
  const std::string directory = to_path_argument(path.substr(0, path.rfind(regex)));
  if (directory.find('*') != std::string::npos) {
    source.add_warning(
        key, "'*' in the directory of file group {} is matched literally, as in Flume", group);
  }

  FileGroups file_groups{group};
  const auto glob = convert_regex_to_glob(regex);
  file_groups.globs.push_back(escape_glob(directory) + glob.value_or("*"));
  if (!glob)
    file_groups.name_regex = translate_pattern_setting(source, key, regex).to_pcre("^(?:", ")$");
  const Section headers = source.get_subsection("headers").get_subsection(group);
  for (const std::string& header : headers.list_keys()) {
    if (const auto value = headers.read_value(header)) {
      file_groups.headers[headers.validate_header_name(header, header)] = *value;
    }
  }
  return file_groups;
}

std::vector<FileGroups> merge_file_groups(const Section& source) {
  source.require_constant("filegroups");
  std::vector<FileGroups> groups;
  for (const std::string& name : source.read_words("filegroups")) {
    FileGroups file_groups = parse_file_group(source, name);
    const auto compatible = std::ranges::find_if(groups, [&](const FileGroups& other) {
      return other.name_regex == file_groups.name_regex && other.headers == file_groups.headers;
    });
    compatible == groups.end() ? groups.push_back(file_groups)
                               : compatible->globs.push_back(file_groups.globs.front());
  }
  if (groups.size() > 1) {
    source.add_note(
        "filegroups",
        "the file groups run as {} pipelines; a file that matches in two pipelines is read twice",
        groups.size());
  }
  return groups;
}

PipelineBuilder create_file_pipeline(const Section& source, const std::string& name, Stage stage) {
  source.add_note(
      "", "empty lines and hidden files are skipped, and compressed files are decompressed");
  PipelineBuilder pipeline(name, std::move(stage), PipelineBuilder::Replay::possible);
  pipeline.add_extra_headers({"timestamp", "file", "byteoffset"});
  return pipeline;
}

void add_file_header(const Section& source, PipelineBuilder& pipeline) {
  if (!source.read_boolean("fileHeader", false)) return;
  pipeline.rename_header("file", source.read_header_name("fileHeaderKey").value_or("file"));
}

Stage build_taildir_stage(const Section& source, const FileGroups& file_groups) {
  const std::string position_file =
      source.read_value("positionFile")
          .value_or(EnvReference{"HOME"}.to_placeholder() + "/.flume/taildir_position.json");
  Stage stage("dir-tail");
  for (const std::string& glob : file_groups.globs) stage.add_arguments({glob});
  if (file_groups.name_regex) stage.add_arguments({"--name", *file_groups.name_regex});
  stage.add_arguments({"--positions", fmt::format("{}.runnel-{}-{}", position_file,
                                                  to_identifier(source.get_name()),
                                                  to_identifier(file_groups.name))});
  stage.add_arguments({"--flume-positions", position_file});
  if (source.read_boolean("skipToEnd", false)) stage.add_arguments({"--from", "end"});
  const int64_t idle_timeout_millis = source.read_integer("idleTimeout").value_or(120'000);
  stage.add_arguments({"--end-after", idle_timeout_millis % 1000 == 0
                                          ? fmt::format("{}s", idle_timeout_millis / 1000)
                                          : fmt::format("{}ms", idle_timeout_millis)});
  return stage;
}

// Returns the regex for dir-tail --name that combines fileSuffix, ignorePattern and includePattern.
std::string build_spool_name_regex(const Section& source) {
  PcrePattern combined{
      "(?!.*" + escape_regex(source.read_constant("fileSuffix").value_or(".COMPLETED")) + "$)"};
  for (const auto& [key, lookahead] :
       {std::pair("ignorePattern", "(?!"), {"includePattern", "(?="}}) {
    const auto java_pattern = source.read_constant(key, CleanupMode::preserve);
    if (!java_pattern) continue;
    const PcrePattern pattern = translate_pattern_setting(source, key, *java_pattern);
    combined.text += fmt::format("{}(?:{})$)", lookahead, pattern.text);
    combined.needs_utf_mode |= pattern.needs_utf_mode;
  }
  return combined.to_pcre("^");
}

void check_spooldir_settings(const Section& source) {
  if (to_lower_case(source.read_constant("deserializer").value_or("line")) != "line") {
    source.throw_error("deserializer",
                       "only the LINE deserializer can be translated; for multi-line events, see "
                       "dir-tail --multiline");
  }
  if (!is_utf8_name(source.read_constant("deserializer.outputCharset").value_or("UTF-8"))) {
    source.throw_error("deserializer.outputCharset",
                       "deserializer.outputCharset must be UTF-8; to keep the original bytes, "
                       "remove it and inputCharset");
  }
  source.add_warning(
      "deletePolicy",
      "consumed files are neither renamed nor deleted, and each stays open; delete old files "
      "separately, and let Flume finish its current files before migrating");
  if (to_lower_case(source.read_constant("trackingPolicy").value_or("")) == "tracker_dir") {
    source.add_warning("trackingPolicy",
                       "with trackingPolicy = tracker_dir, move the files that Flume has consumed "
                       "out of spoolDir, or they are read again");
  }
}

}  // namespace

std::vector<PipelineBuilder> translate_taildir_source(const Section& source,
                                                      const TranslationContext& /*context*/) {
  const std::vector<FileGroups> groups = merge_file_groups(source);
  std::vector<PipelineBuilder> pipelines;
  for (const FileGroups& file_groups : groups) {
    const std::string name = source.get_name() + (groups.size() > 1 ? "_" + file_groups.name : "");
    PipelineBuilder& pipeline = pipelines.emplace_back(
        create_file_pipeline(source, name, build_taildir_stage(source, file_groups)));
    add_file_header(source, pipeline);
    if (source.read_boolean("byteOffsetHeader", false))
      pipeline.rename_header("byteoffset", "byteoffset");
    for (const auto& [header, value] : file_groups.headers)
      pipeline.set_header(header, escape_template(value));
  }
  return pipelines;
}

std::vector<PipelineBuilder> translate_spooldir_source(const Section& source,
                                                       const TranslationContext& /*context*/) {
  check_spooldir_settings(source);
  const std::string directory = to_path_argument(source.require_value("spoolDir"));
  const int depth =
      source.read_boolean("recursiveDirectorySearch", false) ? max_spool_directory_depth : 0;
  if (depth > 0)
    source.add_warning("recursiveDirectorySearch",
                       "subdirectories are searched to a depth of {}, regardless of their names",
                       depth);
  std::string tracker_directory = source.read_value("trackerDir").value_or(".flumespool");
  if (!tracker_directory.starts_with('/') && !has_references(tracker_directory.substr(0, 1)))
    tracker_directory = directory + "/" + tracker_directory;

  Stage stage("dir-tail");
  std::string glob = escape_glob(directory);
  for (int level = 0; level <= depth; ++level) stage.add_arguments({glob += "/*"});
  stage.add_arguments({"--name", build_spool_name_regex(source)});
  stage.add_arguments(
      {"--positions", tracker_directory + "/runnel-" + to_identifier(source.get_name())});
  stage.add_arguments({"--no-copies"}).add_arguments({"--end-after", "1s"});
  add_charset(source, "inputCharset", stage);

  PipelineBuilder pipeline = create_file_pipeline(source, source.get_name(), std::move(stage));
  if (source.read_boolean("basenameHeader", false)) {
    pipeline.add_header_edit("file", {"--extract", "(?<basename>[^/]+)$"});
    pipeline.rename_header("basename",
                           source.read_header_name("basenameHeaderKey").value_or("basename"));
  }
  add_file_header(source, pipeline);
  return {pipeline};
}

}  // namespace runnel::flume_import
