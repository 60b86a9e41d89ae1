#include "tools/flume-import/config/section.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/script/script.hpp"

namespace runnel::flume_import {

Section Section::get_subsection(std::string_view group) const {
  Section subsection = *this;
  subsection.prefix_.append(group) += '.';
  subsection.relative_prefix_.append(group) += '.';
  return subsection;
}

std::vector<Section> Section::list_components(std::string_view kind) const {
  std::vector<Section> components;
  for (const std::string& name : read_words(kind)) {
    if (std::ranges::count(components, name, &Section::get_name) > 0) continue;
    Section& component = components.emplace_back(get_subsection(kind).get_subsection(name));
    component.name_ = name;
    component.relative_prefix_.clear();
    component.line_ = get_line(kind);
    component.line_ = component.get_line("type");
  }
  return components;
}

std::string_view Section::select_key(std::initializer_list<std::string_view> keys) const {
  const auto* found =
      std::ranges::find_if(keys, [this](std::string_view key) { return has_key(key); });
  return *(found == keys.end() ? keys.begin() : found);
}

std::optional<std::string> Section::read_value(std::string_view key,
                                               CleanupMode cleanup_mode) const {
  auto value = config_->read_value(get_full_key(key), cleanup_mode);
  visit_segments(
      value.value_or(""), [](std::string_view) {},
      [&](const EnvReference& reference) {
        if (reference.fallback) return;
        get_diagnostics().required_variables.emplace(
            reference.name, fmt::format("line {} refers to it", get_line(key)));
      });
  return value;
}

std::string Section::require_value(std::string_view key, CleanupMode cleanup_mode) const {
  if (auto value = read_value(key, cleanup_mode)) return *value;
  throw_error(key, "the required setting {}{} is missing or empty; set it", relative_prefix_, key);
}

std::optional<std::string> Section::read_constant(std::string_view key,
                                                  CleanupMode cleanup_mode) const {
  std::string value;
  visit_segments(
      config_->read_value(get_full_key(key), cleanup_mode).value_or(""),
      [&](std::string_view literal) { value += literal; },
      [&](const EnvReference& reference) {
        const auto environment_value = get_environment_variable(reference.name.c_str());
        if (!environment_value && !reference.fallback) {
          throw_error(
              key, "{}{} must be known at import time; set ${} in the environment of flume-import",
              relative_prefix_, key, reference.name);
        }
        add_note(key, "{}{} uses the value of ${} at import time, not at run time",
                 relative_prefix_, key, reference.name);
        value += environment_value ? *environment_value : *reference.fallback;
      });
  return value.empty() ? std::nullopt : std::optional(value);
}

std::string Section::require_constant(std::string_view key, CleanupMode cleanup_mode) const {
  if (auto value = read_constant(key, cleanup_mode)) return *value;
  throw_error(key, "the required setting {}{} is missing or empty; set it", relative_prefix_, key);
}

std::vector<std::string> Section::read_words(std::string_view key) const {
  return split_words(read_constant(key).value_or(""));
}

bool Section::read_boolean(std::string_view key, bool default_value) const {
  const auto value = read_constant(key);
  if (!value) return default_value;
  const std::string lower_case_value = to_lower_case(*value);
  if (lower_case_value != "true" && lower_case_value != "false")
    add_warning(key, "{}{} is neither 'true' nor 'false', so it is read as false, as in Flume",
                relative_prefix_, key);
  return lower_case_value == "true";
}

std::optional<int64_t> Section::read_integer(std::string_view key) const {
  const auto value = read_constant(key);
  if (!value) return std::nullopt;
  if (const auto number = parse_integer<int64_t>(*value)) return number;
  throw_error(key, "cannot parse {}{}: expected an integer with no unit, found '{}'",
              relative_prefix_, key, *value);
}

std::optional<std::string> Section::read_header_name(std::string_view key) const {
  const auto name = read_constant(key);
  return name ? std::optional(validate_header_name(key, *name)) : std::nullopt;
}

std::string Section::validate_header_name(std::string_view key, std::string_view name) const {
  if (name.empty() || name.starts_with('@') || name.find_first_of("=,}") != name.npos ||
      name.find(":-") != name.npos) {
    throw_error(key,
                "unsupported header name '{}'; use a non-empty name that does not start with '@' "
                "or contain '=', ',', '}}' or ':-'",
                name);
  }
  return std::string(name);
}

bool Section::has_type(std::string_view alias, std::string_view class_name,
                       std::string_view key) const {
  const std::string type = require_constant(key);
  const std::string_view outer_class = split_text(type, '$').front();
  return to_lower_case(type) == alias || (type.starts_with("org.apache.flume.") &&
                                          split_text(outer_class, '.').back() == class_name);
}

std::string Section::require_variable(std::string_view key, std::string_view suffix,
                                      std::string_view description) const {
  std::string variable = to_identifier(fmt::format("FLUME_{}_{}", name_, suffix));
  for (char& c : variable) c = static_cast<char>(std::toupper(c));
  add_warning(key, "set ${} to {}", variable, description);
  get_diagnostics().required_variables.emplace(
      variable, fmt::format("see the comment on line {}", get_line(key)));
  return EnvReference{variable}.to_placeholder();
}

Diagnostic Section::make_diagnostic(std::string_view key, std::string_view text) const {
  return {get_line(key), fmt::format("{}: {}", name_, text)};
}

}  // namespace runnel::flume_import
