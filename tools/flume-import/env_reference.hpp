// Config values that contain references to environment variables, which the script expands at run
// time. A reference is stored in the string as a placeholder between two NUL bytes. No command
// argument can contain NUL, so such strings can be concatenated like any others.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::flume_import {

bool is_variable_name(std::string_view name);

struct EnvReference {
  std::string name;
  std::optional<std::string> fallback;

  std::string to_placeholder() const;
};

bool has_references(std::string_view text);

// Calls the matching handler for each literal segment and each reference of `text`, in order.
void visit_segments(std::string_view text,
                    const std::function<void(std::string_view)>& handle_literal,
                    const std::function<void(const EnvReference&)>& handle_reference);

// Applies `transform` to the literal segments of `text` and to the fallbacks of its references.
std::string map_literals(std::string_view text,
                         const std::function<std::string(std::string_view)>& transform);

// Inserts `escape` before each of `special_characters` in the literal segments and fallbacks.
std::string escape_characters(std::string_view text, std::string_view special_characters,
                              char escape);
inline std::string escape_template(std::string_view text) {
  return escape_characters(text, "%", '%');
}
inline std::string escape_glob(std::string_view text) {
  return escape_characters(text, "*?[\\", '\\');
}
inline std::string escape_regex(std::string_view text) {
  return escape_characters(text, "\\^$.|?*+()[]{}", '\\');
}

// Splits `text` at each of `separators` outside references, and omits empty items.
std::vector<std::string> split_items(std::string_view text, std::string_view separators);
std::string join_items(const std::vector<std::string>& items, std::string_view separator);

}  // namespace runnel::flume_import
