#include "common/kafka/settings.hpp"

#include <librdkafka/rdkafka.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/base/text_file.hpp"
#include "common/base/unique_handle.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/properties/java_properties.hpp"

namespace runnel::kafka {
namespace {

bool is_property_name_character(char c) {
  return (c >= 'a' && c <= 'z') || is_digit(c) || c == '.' || c == '_';
}

bool is_credential_property(std::string_view name) {
  return name.starts_with("sasl.") || name.starts_with("ssl.");
}

bool is_known_property(const std::string& name) {
  const UniqueHandle<rd_kafka_conf_t, ::rd_kafka_conf_destroy> conf(::rd_kafka_conf_new());
  ::rd_kafka_conf_set_default_topic_conf(conf.get(), ::rd_kafka_topic_conf_new());
  size_t size = 0;
  return ::rd_kafka_conf_get(conf.get(), name.c_str(), nullptr, &size) != RD_KAFKA_CONF_UNKNOWN;
}

// An error message quotes the name of an unknown property. A wrapped line may turn part of a secret
// into a name, so only a name that looks like a misspelt property is accepted.
bool is_printable_name(const std::string& name, std::string_view value) {
  if (!std::ranges::all_of(name, is_property_name_character)) return false;
  const bool has_value = value.find_first_not_of('=') != std::string_view::npos;
  return (has_value && name.find('.') != std::string::npos) || is_known_property(name);
}

// Returns whether `value` continues with another PROPERTY=. As part of this value, that property
// would have no effect, and its secret could appear in a message or be sent to the broker.
bool contains_another_property(std::string_view value) {
  for (size_t separator = 0;
       (separator = value.find_first_of(" \t\r\n,;", separator)) < value.size();) {
    std::string_view rest = value.substr(++separator);
    const std::string name(take_prefix_while(rest, rest.size(), is_property_name_character));
    rest = trim_whitespace(rest);
    if (rest.starts_with('=') && (is_credential_property(name) || is_known_property(name))) {
      return true;
    }
  }
  return false;
}

// `location` starts an error message.
void add_property(const std::string& name, std::string_view value, std::string_view location,
                  Settings& settings) {
  if (!is_printable_name(name, value))
    throw UsageError("{}: expected PROPERTY=VALUE, with the name of a librdkafka property",
                     location);
  // librdkafka quotes these values in its messages, and no valid one has an equals sign.
  const bool is_quoted = name == "bootstrap.servers" || name == "metadata.broker.list" ||
                         name.starts_with("sasl.mechanism");
  if (contains_another_property(value) || (is_quoted && value.find('=') < value.size())) {
    throw UsageError(
        "{}: the value of {} contains another property; give each its own line, flag or variable",
        location, name);
  }
  settings.emplace_back(name, value);
}

// Java keeps quotes and trailing comments in a value, which users of other formats do not expect.
void warn_about_literal_syntax(const Property& property, std::string_view location) {
  const std::string_view value = property.raw_value;
  const bool is_quoted = value.size() > 1 && value.front() == value.back() &&
                         (value.front() == '"' || value.front() == '\'');
  if (is_quoted) {
    log::warning(
        "{}: the value of {} includes its quotes, as in Java; remove them, or write a backslash "
        "before the first one to keep them",
        location, property.key);
  } else if (value.find(" #") < value.size() || value.find("\t#") < value.size()) {
    log::warning(
        "{}: the value of {} includes the '#' and the text after it, as in Java; put a comment on "
        "its own line, or write \\# to keep it",
        location, property.key);
  }
}

void add_properties_file(const std::string& path, Settings& settings) {
  const std::string text = read_text_file(path, mebibyte);
  for (const Property& property : parse_properties(text)) {
    const std::string location = fmt::format("{}, line {}", path, property.line);
    const UnescapedText value = unescape_property_text(property.raw_value);
    add_property(property.key, value.text, location, settings);
    warn_about_literal_syntax(property, location);
    if (value.has_removed_backslash) {
      log::write_rate_limited("backslash",
                              "{}: the value of {} has a single backslash, which is removed, as in "
                              "Java; write two for a literal backslash",
                              location, property.key);
    }
  }
}

void add_flag_property(std::string_view text, Settings& settings) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw UsageError("-X: expected PROPERTY=VALUE");
  add_property(std::string(trim_whitespace(text.substr(0, equals))),
               trim_whitespace(text.substr(equals + 1)), "-X", settings);
}

void add_environment_properties(Settings& settings) {
  if (const auto file = get_environment_variable("RUNNEL_PROPERTIES"))
    add_properties_file(*file, settings);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view text = *entry;
    const std::string_view variable = text.substr(0, text.find('='));
    if (!consume_prefix(text, "RUNNEL_PROPERTY_")) continue;
    std::string name = to_lower_case(text.substr(0, text.find('=')));
    std::ranges::replace(name, '_', '.');
    text.remove_prefix(std::min(name.size() + 1, text.size()));
    if (!text.empty()) add_property(name, text, variable, settings);
  }
  if (const auto brokers = get_environment_variable("RUNNEL_BROKERS"))
    add_property("bootstrap.servers", *brokers, "RUNNEL_BROKERS", settings);
}

Settings load_user_settings(const ClientOptions& options) {
  Settings settings;
  add_environment_properties(settings);
  if (options.properties_file) add_properties_file(*options.properties_file, settings);
  for (const std::string& property : options.properties) add_flag_property(property, settings);
  if (options.brokers) add_property("bootstrap.servers", *options.brokers, "-b", settings);
  const auto is_broker_list = [](const auto& setting) {
    return (setting.first == "bootstrap.servers" || setting.first == "metadata.broker.list") &&
           !setting.second.empty();
  };
  if (std::ranges::none_of(settings, is_broker_list)) {
    throw UsageError(
        "no brokers are configured; use -b HOST:PORT, $RUNNEL_BROKERS, or bootstrap.servers in -F");
  }
  return settings;
}

}  // namespace

void ClientOptions::add_flags(Command& command) {
  command.add_option(
      {"-b,--brokers", "HOST:PORT,...", "Bootstrap brokers (default: $RUNNEL_BROKERS)"}, brokers);
  command.add_list_option({"-X,--property", "K=V", "A librdkafka property"}, properties);
  command.add_option(
      {"-F,--properties", "FILE", "A file of librdkafka properties; use it for secrets"},
      properties_file);
}

Settings ClientOptions::build_settings(Settings defaults) const {
  if (!loaded_settings) loaded_settings = load_user_settings(*this);
  defaults.insert(defaults.end(), loaded_settings->begin(), loaded_settings->end());
  return defaults;
}

Settings ClientOptions::reload_credentials() const {
  // A pipe can be read only once.
  for (const auto& path : {properties_file, get_environment_variable("RUNNEL_PROPERTIES")}) {
    std::error_code error;
    if (path && !std::filesystem::is_regular_file(*path, error)) return {};
  }
  Settings settings = load_user_settings(*this);
  std::erase_if(settings,
                [](const auto& setting) { return !is_credential_property(setting.first); });
  return settings;
}

std::optional<std::string_view> find_setting(const Settings& settings,
                                             std::initializer_list<std::string_view> names) {
  std::optional<std::string_view> found;
  for (const auto& [name, value] : settings) {
    if (std::ranges::find(names, name) != names.end()) found = value;
  }
  return found;
}

std::optional<uint64_t> find_integer_setting(const Settings& settings, std::string_view name) {
  return parse_integer<uint64_t>(find_setting(settings, {name}).value_or(""));
}

bool is_topic_name(std::string_view name) {
  const auto is_topic_character = [](char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= 249 && name != "." && name != ".." &&
         std::ranges::all_of(name, is_topic_character);
}

void validate_topic_name(std::string_view name, std::string_view prefix) {
  if (is_topic_name(name)) return;
  throw UsageError("{}'{}' is not a topic name; use 1 to 249 characters of A-Z a-z 0-9 . _ -",
                   prefix, name);
}

}  // namespace runnel::kafka
