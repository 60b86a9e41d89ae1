#include "tools/dir-tail/discovery/glob.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "common/base/text.hpp"
#include "tools/dir-tail/discovery/posix_file_system.hpp"

namespace runnel::dir_tail {
namespace {

constexpr std::string_view wildcard_characters = "*?[";

// Returns `component` without its escapes, or nullopt if it has a wildcard.
std::optional<std::string> parse_literal_name(std::string_view component) {
  std::string name;
  for (size_t index = 0; index < component.size(); ++index) {
    if (wildcard_characters.find(component[index]) != std::string_view::npos) return std::nullopt;
    if (component[index] == '\\' && index + 1 < component.size()) ++index;
    name += component[index];
  }
  return name;
}

// Only root can read lost+found, and it contains no logs.
bool matches_component(const std::string& component, const std::string& name) {
  return ::fnmatch(component.c_str(), name.c_str(), FNM_PERIOD) == 0 &&
         (name != "lost+found" || name == component);
}

// A final ** matches the files in its directories.
std::vector<std::string> split_pattern(const std::string& pattern) {
  std::vector<std::string> components;
  for (const std::string_view component : split_text(pattern, '/')) {
    if (!component.empty()) components.emplace_back(component);
  }
  if (!components.empty() && components.back() == "**") components.emplace_back("*");
  return components;
}

// Appends the descendants of each of `directories` to it.
void add_descendants(std::vector<std::string>& directories, PathErrors& errors) {
  std::set<std::string> seen_directories(directories.begin(), directories.end());
  for (size_t index = 0; index < directories.size(); ++index) {
    for (DirectoryEntry& entry : list_directory(directories[index], errors)) {
      if (entry.is_directory && matches_component("*", std::string(get_file_name(entry.path))) &&
          seen_directories.insert(entry.path).second) {
        directories.push_back(std::move(entry.path));
      }
    }
  }
}

void add_matching_paths(const std::string& directory, const std::string& component,
                        std::vector<std::string>& paths, PathErrors& errors) {
  if (const auto name = parse_literal_name(component))
    return paths.push_back(std::filesystem::path(directory) / *name);
  for (DirectoryEntry& entry : list_directory(directory, errors)) {
    if (matches_component(component, std::string(get_file_name(entry.path))))
      paths.push_back(std::move(entry.path));
  }
}

bool matches_components(std::span<const std::string> components,
                        std::span<const std::string_view> names) {
  for (; !components.empty() && !names.empty(); names = names.subspan(1)) {
    const bool is_recursive = components.front() == "**";
    if (is_recursive && matches_components(components.subspan(1), names)) return true;
    if (!matches_component(components.front(), std::string(names.front()))) return false;
    if (!is_recursive) components = components.subspan(1);
  }
  return components.empty() && names.empty();
}

}  // namespace

std::string make_absolute_glob(const std::string& pattern) {
  std::string directory;
  for (const char c : std::filesystem::current_path().string()) {
    if (c == '\\' || wildcard_characters.find(c) != std::string_view::npos) directory += '\\';
    directory += c;
  }
  return (std::filesystem::path(directory) / pattern).lexically_normal();
}

GlobExpansion expand_glob(const std::string& pattern, PathErrors& errors) {
  GlobExpansion expansion{.paths = {"/"}};
  const std::vector<std::string> components = split_pattern(pattern);
  for (const std::string& component : components) {
    if (component == "**") add_descendants(expansion.paths, errors);
    if (&component == &components.back() || !parse_literal_name(component)) {
      expansion.directories.insert(expansion.directories.end(), expansion.paths.begin(),
                                   expansion.paths.end());
    }
    if (component == "**") continue;
    for (const std::string& directory : std::exchange(expansion.paths, {})) {
      add_matching_paths(directory, component, expansion.paths, errors);
    }
  }
  return expansion;
}

bool matches_glob(const std::string& pattern, const std::string& path) {
  return matches_components(split_pattern(pattern),
                            split_text(std::string_view(path).substr(1), '/'));
}

}  // namespace runnel::dir_tail
