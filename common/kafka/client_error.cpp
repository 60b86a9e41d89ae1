#include "common/kafka/client_error.hpp"

#include <algorithm>
#include <initializer_list>

namespace runnel::kafka {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> substrings) {
  return std::ranges::any_of(substrings, [&](std::string_view substring) {
    return text.find(substring) != std::string_view::npos;
  });
}

// Returns the likely fix for an authentication failure. With Kafka 4, bugs in older librdkafka
// versions produce the same error as a wrong password.
std::string get_sasl_hint(std::string_view mechanism) {
  constexpr int scram_fixed_version = 0x020601FF;
  constexpr int gssapi_fixed_version = 0x020B00FF;
  const int version = ::rd_kafka_version();
  std::string hint = "check the sasl.* properties";
  if (mechanism.starts_with("SCRAM") && version < scram_fixed_version) {
    hint += fmt::format(
        "; note that librdkafka {} cannot use SCRAM with Kafka 4, so install 2.6.1 or later, or "
        "use PLAIN over TLS",
        ::rd_kafka_version_str());
  } else if (mechanism == "GSSAPI" && version < gssapi_fixed_version) {
    hint += fmt::format(
        "; note that librdkafka {} cannot use GSSAPI with Kafka 4.0.0, so install 2.11 or later, "
        "or upgrade the broker",
        ::rd_kafka_version_str());
  }
  return hint;
}

// Returns the fix if `reason` is a certificate error, or else "".
std::string_view get_tls_hint(std::string_view reason) {
  if (contains_any(reason, {"certificate verify failed"}))
    return "check ssl.ca.location, and that the broker's certificate matches its host name";
  if (contains_any(reason, {"alert bad certificate", "alert certificate", "alert unknown ca"})) {
    return "the broker requires a trusted client certificate; check ssl.certificate.location "
           "and ssl.key.location";
  }
  return "";
}

std::optional<ClientError> classify_login_error(std::string_view reason,
                                                std::string_view mechanism) {
  // The connection failed before the broker had answered.
  if (contains_any(reason, {"Local: Broker transport failure", "Local: Timed out", "Local: SSL",
                            "Local: Broker handle destroyed", "Disconnected"})) {
    return std::nullopt;
  }
  const auto make_error = [&](ClientError::Cause cause, std::string_view hint) {
    return ClientError{cause,
                       fmt::format("authentication with Kafka failed: {}; {}", reason, hint)};
  };
  if (contains_any(reason, {"current SASL state"})) {
    return make_error(ClientError::Cause::configuration,
                      "this listener does not use SASL; check the port and security.protocol");
  }
  if (contains_any(reason, {"nsupported SASL mechanism"}))
    return make_error(ClientError::Cause::configuration, "check sasl.mechanism");
  return make_error(ClientError::Cause::access, get_sasl_hint(mechanism));
}

}  // namespace

std::optional<ClientError> classify_connection_error(rd_kafka_resp_err_t error,
                                                     std::string_view reason,
                                                     std::string_view mechanism) {
  if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION) return classify_login_error(reason, mechanism);
  const std::string_view hint = get_tls_hint(reason);
  if (hint.empty()) return std::nullopt;
  return ClientError{ClientError::Cause::access,
                     fmt::format("the TLS handshake with Kafka failed: {}; {}", reason, hint)};
}

ClientError classify_fatal_error(rd_kafka_resp_err_t cause, std::string_view reason) {
  using Cause = ClientError::Cause;
  switch (cause) {
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      return {Cause::access,
              fmt::format("Kafka does not authorize this user to write: {}; grant it WRITE on the "
                          "topic, and before Kafka 2.8 also IDEMPOTENT_WRITE on the cluster, or "
                          "there use -X enable.idempotence=false",
                          reason),
              true};
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
      return {Cause::configuration,
              fmt::format("the broker does not support an idempotent producer: {}; use -X "
                          "enable.idempotence=false",
                          reason),
              true};
    default:
      return {Cause::producer_state, fmt::format("the Kafka client failed: {}", reason), true};
  }
}

bool is_producer_id_refusal(std::string_view reason) {
  return contains_any(reason, {"Failed to acquire"}) &&
         !contains_any(reason, {"oordinator", "Local: ", "imed out"});
}

std::string describe_property_error(rd_kafka_conf_res_t result, std::string_view reason,
                                    std::string_view value) {
  if (result == RD_KAFKA_CONF_UNKNOWN) return "librdkafka has no property of that name";
  if (reason.starts_with("Java ")) return std::string(reason);  // names the replacement
  for (const std::string_view phrase : {"outside allowed range", "true or false",
                                        "not supported in this build", "not available at build"}) {
    const size_t start = reason.find(phrase);
    if (start == std::string_view::npos || contains_any(value, {phrase})) continue;
    const std::string_view details = reason.substr(start);
    return fmt::format("librdkafka rejects its value ({})", details.substr(0, details.find('\n')));
  }
  return "librdkafka rejects its value; its CONFIGURATION.md lists the valid ones";
}

}  // namespace runnel::kafka
