#include "common/metrics/prometheus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace runnel {
namespace {

std::string prefix_with_backslash(std::string_view text, std::string_view characters) {
  std::string escaped;
  for (const char c : text)
    escaped.append(characters.find(c) == std::string_view::npos ? "" : "\\") += c;
  return escaped;
}

// A value that has or resembles an escape gets its backslashes doubled first. Otherwise the byte
// 0x80 and the text "\x80" would be two series with the same labels.
std::string escape_label_value(std::string_view value) {
  std::string text = escape_unprintable(value);
  if (text.find("\\x") != std::string::npos || text.find("\\u") != std::string::npos)
    text = escape_unprintable(prefix_with_backslash(value, "\\"));
  return prefix_with_backslash(text, "\"\\");
}

}  // namespace

bool is_prometheus_name(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && !name.starts_with("__") &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

void prepend_labels(std::vector<MetricSample>& samples, const MetricLabels& labels) {
  for (MetricSample& sample : samples)
    sample.labels.insert(sample.labels.begin(), labels.begin(), labels.end());
}

std::string format_prometheus_text(const std::vector<MetricSample>& samples) {
  std::vector<std::string> families;  // in the order of their first samples
  StringMap<size_t> family_indexes;
  for (const MetricSample& sample : samples) {
    const auto [entry, is_new] = family_indexes.try_emplace(sample.name, families.size());
    if (is_new) {
      families.push_back(fmt::format("# HELP runnel_{0} {1}.\n# TYPE runnel_{0} {2}\n", sample.name,
                                     prefix_with_backslash(escape_unprintable(sample.help), "\\"),
                                     sample.name.ends_with("_total") ? "counter" : "gauge"));
    }
    std::string labels;
    for (const auto& [name, value] : sample.labels)
      labels +=
          fmt::format(R"({}{}="{}")", labels.empty() ? "" : ",", name, escape_label_value(value));
    families[entry->second] +=
        fmt::format("runnel_{}{{{}}} {}\n", sample.name, labels, sample.value);
  }
  std::string text;
  for (const std::string& family : families) text += family;
  return text;
}

}  // namespace runnel
