// The Kafka connection flags. A property's value may be a secret, so no message includes it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/cli/command.hpp"

namespace runnel::kafka {

// The Kafka header that carries a record's mark.
inline constexpr std::string_view error_header = "runnel-error";

// librdkafka properties. They are set in order, so a later entry overrides an earlier one.
using Settings = std::vector<std::pair<std::string, std::string>>;

struct ClientOptions {
  std::optional<std::string> brokers;
  std::optional<std::string> properties_file;
  std::vector<std::string> properties;
  // The user's properties, from the first build_settings(). A file may be a pipe, which a second
  // read would find empty.
  mutable std::optional<Settings> loaded_settings;

  void add_flags(Command& command);

  // Returns the properties in increasing precedence: `defaults`, the environment, -F, -X, -b.
  // Throws UsageError if one is malformed, or if none names a broker.
  Settings build_settings(Settings defaults) const;

  // Reads the files again, and returns the sasl.* and ssl.* properties. The others are omitted, so
  // that a file that is being rewritten cannot turn encryption off. Throws like build_settings().
  Settings reload_credentials() const;
};

// Returns the effective value of a property, whose name and aliases are `names`.
std::optional<std::string_view> find_setting(const Settings& settings,
                                             std::initializer_list<std::string_view> names);
std::optional<uint64_t> find_integer_setting(const Settings& settings, std::string_view name);

bool is_topic_name(std::string_view name);

// Throws UsageError unless `name` is a valid topic name. `prefix` starts the message.
void validate_topic_name(std::string_view name, std::string_view prefix = "");

}  // namespace runnel::kafka
