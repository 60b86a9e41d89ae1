#include "common/kafka/client_error.hpp"
#include "common/base/filesystem.hpp"
#include "common/kafka/settings.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {

TEST_CASE("only a broker's answer counts as a refused login") {
  const auto classify_reason = [](std::string_view reason) {
    return kafka::classify_connection_error(RD_KAFKA_RESP_ERR__AUTHENTICATION, reason, "PLAIN");
  };
  CHECK_FALSE(
      classify_reason("SASL PLAIN mechanism handshake failed: Local: Timed out").has_value());
  CHECK_FALSE(
      classify_reason("h:9092/1: Disconnected (after 2ms in state AUTH_LEGACY)").has_value());
  const auto refusal = classify_reason("SASL authentication error: Invalid username or password");
  CHECK((refusal && refusal->cause == kafka::ClientError::Cause::access && !refusal->is_fatal));
}

TEST_CASE("a coordinator that is loading does not refuse a producer id") {
  CHECK_FALSE(kafka::is_producer_id_refusal(
      "Failed to acquire idempotence PID from broker b: Broker: Coordinator load in progress"));
  CHECK(kafka::is_producer_id_refusal(
      "Failed to acquire idempotence PID from broker b: Broker: API version not supported"));
}

TEST_CASE("a password in a properties file is set, or refused without being quoted") {
  const TemporaryDirectory directory;
  const std::string path = directory.get_path() / "properties";
  check_property([&] {
    const std::vector<std::string> separators{"\n", "\r", "\r\n", " ", "\t", ";", ", "};
    const std::string text = pick_choice({"", "# comment\r", "\xEF\xBB\xBF! comment\n"}) +
                             pick_choice({"client.id=a", "security.protocol=SSL", "acks=all"}) +
                             pick_choice(separators) + "sasl.password" + pick_choice({"=", " = "}) +
                             "hunter2" + generate_text({"\n", "\r"});
    replace_file(path, text);
    const kafka::ClientOptions options{.brokers = "127.0.0.1:1", .properties_file = path};
    try {
      const kafka::Settings settings = options.build_settings({});
      expect_equal(kafka::find_setting(settings, {"sasl.password"}).value_or(""), "hunter2");
    } catch (const UsageError& error) {
      expect_true(std::string_view(error.what()).find("hunter2") == std::string_view::npos,
                  "the message has no value");
    }
  });
}

}  // namespace runnel::test
