#include "tools/flume-import/translators/conversions.hpp"

#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"

namespace runnel::flume_import {
namespace {

constexpr std::string_view time_escapes = "aAbBcdDeHIjklmMnpsStyYz";

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

// If `text` starts with a name enclosed in `brackets` ("{}" or "[]"), consumes it and returns the
// name.
std::optional<std::string> consume_bracketed_name(std::string_view& text,
                                                  std::string_view brackets) {
  std::string_view remaining = text;
  if (!consume_prefix(remaining, brackets.substr(0, 1))) return std::nullopt;
  const std::string_view name = take_prefix_while(remaining, remaining.size(), [](char c) {
    return is_word_character(c) || c == '.' || c == '-';
  });
  if (name.empty() || !consume_prefix(remaining, brackets.substr(1))) return std::nullopt;
  text = remaining;
  return std::string(name);
}

// Consumes one escape from `remaining`, which starts just after the '%', and returns its equivalent
// in a Runnel template.
std::string translate_escape(const Section& section, std::string_view key,
                             std::string_view& remaining, PipelineBuilder& pipeline) {
  if (const auto header = consume_bracketed_name(remaining, "{}")) {
    if (*header != "timestamp") pipeline.remove_extra_header(*header);
    return "%{" + *header + ":-}";  // Flume expands a missing header to ""
  }
  if (const auto host_escape = consume_bracketed_name(remaining, "[]")) {
    const std::string lower_case_name = to_lower_case(*host_escape);
    if (lower_case_name == "localhost" || lower_case_name == "ip" || lower_case_name == "fqdn")
      return "%[" + *host_escape + "]";
    section.throw_error(key, "unknown escape %[{}] in {}; use %[localhost], %[IP] or %[FQDN]",
                        *host_escape, key);
  }
  const std::string_view letter = take_prefix_while(remaining, 1, is_word_character);
  if (letter.empty()) {
    consume_prefix(remaining, "%");
    return "%%";
  }
  if (time_escapes.find(letter) != std::string_view::npos) return fmt::format("%{}", letter);
  section.add_warning(key,
                      "unknown escape %{} in {} is omitted; Flume expanded it to an empty string",
                      letter, key);
  return "";
}

}  // namespace

PcrePattern translate_pattern_setting(const Section& section, std::string_view key,
                                      std::string_view java_pattern,
                                      const std::vector<std::string>& group_names) {
  return convert_setting(section, key, [&] { return translate_regex(java_pattern, group_names); });
}

std::string translate_template_setting(const Section& section, std::string_view key,
                                       std::string_view text, PipelineBuilder& pipeline) {
  return map_literals(text, [&](std::string_view remaining) {
    std::string result;
    while (!remaining.empty()) {
      result += take_prefix_while(remaining, remaining.size(), [](char c) { return c != '%'; });
      if (consume_prefix(remaining, "%"))
        result += translate_escape(section, key, remaining, pipeline);
    }
    return result;
  });
}

bool is_utf8_name(std::string_view charset) {
  return to_lower_case(charset) == "utf-8" || to_lower_case(charset) == "utf8";
}

void add_charset(const Section& section, std::string_view key, Stage& stage) {
  const std::string charset = section.read_value(key).value_or("UTF-8");
  if (to_lower_case(charset).starts_with("utf-16") ||
      to_lower_case(charset).starts_with("utf-32")) {
    section.throw_error(
        key, "cannot split input with {} = {} into lines; convert it to UTF-8 with iconv first",
        key, charset);
  }
  if (!is_utf8_name(charset)) stage.add_arguments({"--charset", charset});
}

std::string to_path_argument(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

}  // namespace runnel::flume_import
