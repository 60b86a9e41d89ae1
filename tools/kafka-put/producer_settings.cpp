#include "tools/kafka-put/producer_settings.hpp"

#include "common/base/text.hpp"

namespace runnel::kafka_put {
namespace {

constexpr int max_idempotent_requests = 5;

// As in the Java producer, such a property turns idempotence off, unless that is set too.
bool conflicts_with_idempotence(const kafka::Settings& settings) {
  const auto get_value = [&](std::initializer_list<std::string_view> names) {
    return kafka::find_setting(settings, names).value_or("");
  };
  const std::string_view acks = get_value({"acks", "request.required.acks"});
  return acks == "0" || acks == "1" || get_value({"retries", "message.send.max.retries"}) == "0" ||
         parse_integer<int>(get_value({"max.in.flight", "max.in.flight.requests.per.connection"})) >
             max_idempotent_requests;
}

}  // namespace

bool has_partitioner_setting(const kafka::Settings& settings) {
  return kafka::find_setting(settings, {"partitioner", "topic.partitioner"}).has_value();
}

kafka::Settings build_producer_settings(const kafka::ClientOptions& options) {
  kafka::Settings settings = options.build_settings({{"acks", "all"}, {"message.timeout.ms", "0"}});
  // Without idempotence, a retry could overtake a second request that is in flight.
  settings.insert(settings.begin(),
                  conflicts_with_idempotence(settings)
                      ? kafka::Settings::value_type("max.in.flight", "1")
                      : kafka::Settings::value_type("enable.idempotence", "true"));
  // Only a delivery report releases an entry of the InFlightQueue.
  settings.emplace_back("delivery.report.only.error", "false");
  if (!has_partitioner_setting(settings))
    settings.emplace_back("sticky.partitioning.linger.ms", "0");
  return settings;
}

}  // namespace runnel::kafka_put
