#include "tools/flume-import/translators/kafka_client.hpp"

#include <array>

#include "common/base/text.hpp"
#include "common/regex/regex.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/script/shell_quoting.hpp"

namespace runnel::flume_import {
namespace {

// Java properties that have a librdkafka equivalent, as (Java name, librdkafka name). Other
// batching, retry and timeout properties are omitted, because kafka-get and kafka-put set those
// themselves.
constexpr std::array<std::pair<const char*, const char*>, 9> property_mappings{{
    {"client.id", "client.id"},
    {"client.rack", "client.rack"},
    {"compression.type", "compression.type"},
    {"isolation.level", "isolation.level"},
    {"linger.ms", "linger.ms"},
    {"max.request.size", "message.max.bytes"},
    {"sasl.kerberos.service.name", "sasl.kerberos.service.name"},
    {"sasl.mechanism", "sasl.mechanism"},
    {"security.protocol", "security.protocol"},
}};

class ClientPropertyTranslator {
 public:
  ClientPropertyTranslator(const Section& client, Stage& stage) : client_(client), stage_(stage) {}

  void translate_properties() {
    reject_custom_classes();
    for (const auto& [java_name, name] : property_mappings) {
      if (const auto value = client_.read_value(java_name)) add_property(name, *value);
    }
    if (client_.read_value("acks"))
      client_.add_note("acks", "acks is ignored; kafka-put waits for all in-sync replicas");
    add_sasl_credentials();
    add_trust_store();
    add_key_store();
    if (secrets_.empty()) return;
    // printf is a bash builtin, so the secrets appear on no process command line. sed escapes their
    // backslashes for the properties syntax.
    stage_.add_shell_code(
        fmt::format(R"(-F <(printf '%s\n' {} | sed 's/\\/&&/g'))", join_items(secrets_, " ")));
  }

 private:
  void add_property(std::string_view name, std::string_view value) {
    stage_.add_arguments({"-X", fmt::format("{}={}", name, value)});
  }

  // Adds the secret property `name`. `value` is used only if it consists entirely of environment
  // references; otherwise the script requires a new variable.
  void add_secret(std::string_view name, std::string_view key, const std::string& value) {
    const bool is_reference =
        !value.empty() && map_literals(value, [](std::string_view) { return ""; }) == value;
    const std::string secret =
        is_reference
            ? value
            : client_.require_variable(
                  key, name, "the password on this line, which is not copied into the script");
    secrets_.push_back(quote_shell_word(fmt::format("{}={}", name, secret)));
  }

  void reject_custom_classes() const {
    for (const std::string& key : client_.list_keys()) {
      const bool is_class =
          key.ends_with(".class") || key.ends_with(".classes") || key.ends_with("serializer");
      if (!is_class) continue;
      const std::string name = client_.read_constant(key).value_or("");
      const bool is_default = name.empty() || name.ends_with(".DefaultPartitioner") ||
                              name.starts_with("org.apache.kafka.common.serialization.");
      if (!is_default)
        client_.throw_error(
            key, "cannot translate {0}: custom Java classes are unsupported; remove {0}", key);
    }
  }

  void add_sasl_credentials() {
    constexpr std::string_view key = "sasl.jaas.config";
    const std::string jaas = client_.read_value(key, CleanupMode::preserve).value_or("");
    const auto find_option = [&](std::string_view name) -> std::optional<std::string> {
      Regex regex(fmt::format(R"re(\s{}\s*=\s*(?|"([^"]*)"|'([^']*)'|([^\s;]+)))re", name));
      if (regex.find_match(jaas) != Regex::Result::match) return std::nullopt;
      return std::string(regex.get_group(1));
    };
    if (const auto user = find_option("username")) {
      add_property("sasl.username", *user);
      add_secret("sasl.password", key, find_option("password").value_or(""));
    } else if (const auto keytab = find_option("keyTab"), principal = find_option("principal");
               keytab && principal) {
      add_property("sasl.kerberos.keytab", *keytab);
      add_property("sasl.kerberos.principal", *principal);
    } else if (to_lower_case(client_.read_value("security.protocol").value_or(""))
                   .starts_with("sasl")) {
      client_.throw_error("security.protocol",
                          "security.protocol uses SASL, but the config has no credentials; copy "
                          "them from the JVM's JAAS file to sasl.jaas.config, with a username and "
                          "password, or a keyTab and principal");
    }
  }

  std::string read_store_type(std::string_view store) const {
    return to_lower_case(client_.read_constant(fmt::format("ssl.{}.type", store)).value_or("jks"));
  }

  void add_trust_store() {
    constexpr std::string_view key = "ssl.truststore.location";
    if (!client_.has_key(key)) return;
    add_property("ssl.ca.location",
                 read_store_type("truststore") == "pem"
                     ? client_.require_value(key)
                     : client_.require_variable(
                           key, "ca", "the path of a PEM file with the truststore's certificates"));
    // Java verifies the broker's host name unless this property is set to an empty value.
    constexpr std::string_view hostname_check_key = "ssl.endpoint.identification.algorithm";
    add_property(hostname_check_key,
                 client_.has_key(hostname_check_key) && !client_.read_value(hostname_check_key)
                     ? "none"
                     : "https");
  }

  void add_key_store() {
    constexpr std::string_view key = "ssl.keystore.location";
    if (!client_.has_key(key)) return;
    const std::string type = read_store_type("keystore");
    if (type == "pem") {
      add_property("ssl.certificate.location", client_.require_value(key));
      add_property("ssl.key.location", client_.require_value(key));
    } else {
      add_property(key, type == "pkcs12"
                            ? client_.require_value(key)
                            : client_.require_variable(
                                  key, "keystore", "the path of a PKCS#12 copy of the keystore"));
    }
    const std::string_view password_key =
        type == "pem" ? "ssl.key.password" : "ssl.keystore.password";
    if (const auto value = client_.read_value(password_key, CleanupMode::preserve))
      add_secret(password_key, password_key, *value);
  }

  const Section& client_;
  Stage& stage_;
  std::vector<std::string> secrets_;
};

}  // namespace

void add_client_properties(const Section& client, Stage& stage) {
  ClientPropertyTranslator(client, stage).translate_properties();
}

}  // namespace runnel::flume_import
