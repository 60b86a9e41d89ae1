// The topics that -t and --topic-regex select.
#pragma once

#include <fmt/ranges.h>

#include <optional>
#include <string>
#include <vector>

namespace runnel::kafka_get {

struct TopicSelection {
  std::vector<std::string> names;
  std::optional<std::string> pattern;

  // Identifies the selection, whichever topics exist. No topic's name starts with '^'.
  std::vector<std::string> list_terms() const {
    std::vector<std::string> terms = names;
    if (pattern) terms.push_back('^' + *pattern);
    return terms;
  }

  // Returns text such as "topics a, b".
  std::string describe_topics() const {
    std::string list =
        fmt::format("{} {}", names.size() == 1 ? "topic" : "topics", fmt::join(names, ", "));
    if (!pattern) return list;
    return fmt::format("{}topics that match '{}'", names.empty() ? "" : list + " and ", *pattern);
  }
};

}  // namespace runnel::kafka_get
