#include "tools/flume-import/config/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/script/script.hpp"

namespace runnel::flume_import {
namespace {

constexpr int max_reference_depth = 10;
constexpr size_t max_value_size = 100'000;  // Linux limits one argument to 128 KiB

// Splits "a1.sinks.k1.hdfs.path" into the component "k1" and the setting "hdfs.path".
std::pair<std::string_view, std::string_view> split_setting_key(std::string_view key) {
  const auto parts = split_text(key, '.');
  if (parts.size() < 4) return {parts.front(), key.substr(std::min(key.size(), key.find('.') + 1))};
  return {parts[2], {parts[3].begin(), key.end()}};
}

Diagnostic make_diagnostic(const Property& property, std::string_view text) {
  const auto [component, setting] = split_setting_key(property.key);
  return {property.line, fmt::format("{}: {} {}", component, setting, text)};
}

}  // namespace

Config::Config(std::string_view text) {
  for (const Property& property : parse_properties(text)) {
    Entry& entry = entries_[property.key];
    if (entry.property.line > 0 && entry.property.raw_value != property.raw_value) {
      diagnostics_.notes.insert(
          {entry.property.line,
           fmt::format("ignored, because line {} sets the same key", property.line)});
    }
    entry.property = property;
  }
}

std::vector<std::string> Config::list_agents() const {
  constexpr std::array component_lists{"sources", "channels", "sinks"};
  std::set<std::string> names;
  for (const auto& [key, entry] : entries_) {
    const auto parts = split_text(key, '.');
    if (parts.size() == 2 && std::ranges::count(component_lists, parts[1]) > 0)
      names.emplace(parts[0]);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> Config::list_keys(std::string_view prefix) const {
  std::map<int, std::string> keys_by_line;
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    keys_by_line[entry->second.property.line] = entry->first.substr(prefix.size());
  }
  std::vector<std::string> keys;
  keys.reserve(keys_by_line.size());
  for (const auto& [line, key] : keys_by_line) keys.push_back(key);
  return keys;
}

std::optional<int> Config::find_line(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.property.line);
}

std::optional<std::string> Config::read_value(const std::string& key, CleanupMode cleanup_mode,
                                              int depth) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  auto& [property, is_read] = found->second;
  is_read = true;
  const DecodedValue decoded = decode_value(property.raw_value, cleanup_mode);
  for (const std::string_view warning : decoded.warnings)
    diagnostics_.warnings.insert(make_diagnostic(property, warning));
  if (has_references(key + decoded.text))
    throw TranslationError(make_diagnostic(property, "contains a NUL character; remove it"));
  if (depth > max_reference_depth)
    throw TranslationError(make_diagnostic(
        property,
        fmt::format(
            "has a circular reference, or more than {} nested references; use a literal value",
            max_reference_depth)));
  const std::string value = substitute_references(property, decoded.text, depth);
  return value.empty() ? std::nullopt : std::optional(value);
}

std::string Config::substitute_references(const Property& property, std::string_view text,
                                          int depth) {
  std::string value;
  while (!text.empty()) {
    const size_t end = text.starts_with("${") ? text.find('}') : std::string_view::npos;
    const auto replacement = end == std::string_view::npos
                                 ? std::nullopt
                                 : resolve_reference(property, text.substr(2, end - 2), depth);
    if (replacement) {
      value += *replacement;
      text.remove_prefix(end + 1);
    } else if (consume_prefix(text, "$${")) {
      value += "${";
    } else {
      value += text.front();
      text.remove_prefix(1);
    }
    if (value.size() > max_value_size)
      throw TranslationError(make_diagnostic(
          property, fmt::format("expands to more than {} bytes; shorten it", max_value_size)));
  }
  return value;
}

// Returns the replacement for "${expression}", or nullopt if the text must stay unchanged.
std::optional<std::string> Config::resolve_reference(const Property& property,
                                                     std::string_view expression, int depth) {
  if (entries_.contains(expression))
    return read_value(std::string(expression), CleanupMode::strip, depth + 1).value_or("");
  const size_t fallback_index = expression.find(":-");
  std::string_view name = expression.substr(0, fallback_index);
  if (name == "sys:user.home") name = "env:HOME";
  if (name.starts_with("sys:") || name.starts_with("java:") || name.starts_with("date:") ||
      name.ends_with("']")) {
    throw TranslationError(make_diagnostic(
        property,
        "uses a lookup that is available only inside Flume; use a literal value or ${env:NAME}"));
  }
  // Older Flume versions read a bare ${NAME} from the environment. In a command or a regex
  // replacement, however, it is a shell variable or a group name, and stays unchanged.
  const bool is_code =
      property.key.ends_with(".command") || property.key.ends_with(".replaceString");
  if (!consume_prefix(name, "env:") && (is_code || !is_variable_name(name))) return std::nullopt;
  if (!is_variable_name(name) || Script::is_reserved_variable(name) ||
      expression.find("${") != expression.npos) {
    throw TranslationError(
        make_diagnostic(property,
                        "has a reference that bash cannot expand; use ${env:NAME} or "
                        "${env:NAME:-text}, with an upper-case NAME"));
  }
  EnvReference reference{std::string(name)};
  if (fallback_index != std::string_view::npos)
    reference.fallback = expression.substr(fallback_index + 2);
  return reference.to_placeholder();
}

void Config::mark_read(std::string_view prefix) {
  for (auto& [key, entry] : entries_) entry.is_read |= key.starts_with(prefix);
}

void Config::report_unread_settings(const std::string& agent) {
  for (const std::string& other_agent : list_agents()) {
    if (other_agent == agent) continue;
    diagnostics_.notes.insert(
        {*find_line(other_agent + "." + list_keys(other_agent + ".").front()),
         fmt::format("agent {0} is not included; import it with -n {0}", other_agent)});
    mark_read(other_agent + ".");
  }
  std::map<std::string, std::pair<int, std::vector<std::string>>> unread_by_component;
  for (const std::string& key : list_keys("")) {
    const Entry& entry = entries_.at(key);
    if (entry.is_read) continue;
    if (!key.starts_with(agent + ".")) {
      // The message omits the key, because the line may be the continuation of a password.
      diagnostics_.warnings.insert(
          {entry.property.line, "not a setting of agent " + agent + "; ignored, as in Flume"});
      continue;
    }
    const auto [component, setting] = split_setting_key(key);
    unread_by_component.try_emplace(std::string(component), entry.property.line, 0)
        .first->second.second.emplace_back(setting);
  }
  for (const auto& [component, unread] : unread_by_component) {
    const auto& [line, settings] = unread;
    diagnostics_.notes.insert(
        {line, fmt::format("{}: ignored settings: {}", component, join_items(settings, ", "))});
  }
}

}  // namespace runnel::flume_import
