// Translation of setting values that have a separate syntax: regexes, path escapes and charsets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "tools/flume-import/config/section.hpp"
#include "tools/flume-import/script/pipeline_builder.hpp"
#include "tools/flume-import/translators/java_regex.hpp"

namespace runnel::flume_import {

// Returns `convert()`. A UsageError from it is rethrown as a TranslationError at the line of `key`.
template <class Converter>
auto convert_setting(const Section& section, std::string_view key, const Converter& convert) {
  try {
    return convert();
  } catch (const UsageError& error) {
    section.throw_error(key, "cannot translate {}: {}", key, error.what());
  }
}

PcrePattern translate_pattern_setting(const Section& section, std::string_view key,
                                      std::string_view java_pattern,
                                      const std::vector<std::string>& group_names = {});

// Translates the Flume escapes in `text` to a Runnel template. Extra headers that the template
// refers to are removed from `pipeline`, because Flume would not have had them.
std::string translate_template_setting(const Section& section, std::string_view key,
                                       std::string_view text, PipelineBuilder& pipeline);

// Adds --charset to `stage`, unless `key` is unset or names UTF-8.
void add_charset(const Section& section, std::string_view key, Stage& stage);
bool is_utf8_name(std::string_view charset);

// Prepends "./" to a `path` that starts with '-', so that it is not parsed as a flag.
std::string to_path_argument(const std::string& path);

}  // namespace runnel::flume_import
