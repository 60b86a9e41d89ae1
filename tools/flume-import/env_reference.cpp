#include "tools/flume-import/env_reference.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace runnel::flume_import {
namespace {

constexpr char placeholder_delimiter = '\0';
constexpr std::string_view fallback_separator = ":-";

bool is_in_set(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

}  // namespace

bool is_variable_name(std::string_view name) {
  const auto is_allowed = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_allowed);
}

std::string EnvReference::to_placeholder() const {
  return placeholder_delimiter + name +
         (fallback ? std::string(fallback_separator) + *fallback : "") + placeholder_delimiter;
}

bool has_references(std::string_view text) { return is_in_set(placeholder_delimiter, text); }

void visit_segments(std::string_view text,
                    const std::function<void(std::string_view)>& handle_literal,
                    const std::function<void(const EnvReference&)>& handle_reference) {
  bool is_reference = false;
  for (const std::string_view segment : split_text(text, placeholder_delimiter)) {
    if (is_reference) {
      const size_t end = segment.find(fallback_separator);
      EnvReference reference{std::string(segment.substr(0, end))};
      if (end != std::string_view::npos)
        reference.fallback = segment.substr(end + fallback_separator.size());
      handle_reference(reference);
    } else if (!segment.empty()) {
      handle_literal(segment);
    }
    is_reference = !is_reference;
  }
}

std::string map_literals(std::string_view text,
                         const std::function<std::string(std::string_view)>& transform) {
  std::string result;
  visit_segments(
      text, [&](std::string_view literal) { result += transform(literal); },
      [&](EnvReference reference) {
        if (reference.fallback) reference.fallback = transform(*reference.fallback);
        result += reference.to_placeholder();
      });
  return result;
}

std::string escape_characters(std::string_view text, std::string_view special_characters,
                              char escape) {
  return map_literals(text, [&](std::string_view literal) {
    std::string result;
    for (const char c : literal) {
      if (is_in_set(c, special_characters)) result += escape;
      result += c;
    }
    return result;
  });
}

std::vector<std::string> split_items(std::string_view text, std::string_view separators) {
  std::vector<std::string> items(1);
  visit_segments(
      text,
      [&](std::string_view literal) {
        for (const char c : literal) {
          if (is_in_set(c, separators)) {
            items.emplace_back();
          } else {
            items.back().push_back(c);
          }
        }
      },
      [&](const EnvReference& reference) { items.back() += reference.to_placeholder(); });
  std::erase(items, "");
  return items;
}

std::string join_items(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

}  // namespace runnel::flume_import
