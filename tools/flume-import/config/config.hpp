// The settings of a Flume config file. Config tracks which settings were read, so that every
// ignored setting can be reported.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/flume-import/config/properties.hpp"
#include "tools/flume-import/diagnostics.hpp"

namespace runnel::flume_import {

class Config {
 public:
  explicit Config(std::string_view text);

  // Returns each name that has a `sources`, `channels` or `sinks` setting.
  std::vector<std::string> list_agents() const;

  // Returns the keys that start with `prefix`, without that prefix, in file order.
  std::vector<std::string> list_keys(std::string_view prefix) const;
  std::optional<int> find_line(const std::string& key) const;

  // Returns the decoded value of `key` and marks it as read. References to other properties are
  // expanded, and references to environment variables become placeholders (see env_reference.hpp).
  // As in Flume, an empty value counts as unset. `depth` is the number of property references being
  // expanded.
  std::optional<std::string> read_value(const std::string& key, CleanupMode cleanup_mode,
                                        int depth = 0);
  // Marks all keys that start with `prefix` as read. Use it when a diagnostic already covers them.
  void mark_read(std::string_view prefix);

  // Adds diagnostics for the settings that were never read while `agent` was translated.
  void report_unread_settings(const std::string& agent);

  Diagnostics& get_diagnostics() { return diagnostics_; }

 private:
  struct Entry {
    Property property;
    bool is_read = false;
  };

  std::string substitute_references(const Property& property, std::string_view text, int depth);
  std::optional<std::string> resolve_reference(const Property& property,
                                               std::string_view expression, int depth);

  std::map<std::string, Entry, std::less<>> entries_;
  Diagnostics diagnostics_;
};

}  // namespace runnel::flume_import
