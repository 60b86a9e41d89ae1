// kafka-get's two modes. Each returns at the end of all partitions with -e, after -c messages, or
// at a shutdown request, and throws ShutdownRequested if that request interrupts a wait for Kafka.
#pragma once

#include "common/kafka/client.hpp"
#include "common/process/stage_context.hpp"
#include "tools/kafka-get/consumer_options.hpp"

namespace runnel::kafka_get {

// librdkafka validates the properties and their files when a client is created.
inline void check_settings_if_requested(const StageContext& context,
                                        const kafka::Settings& settings) {
  if (!context.is_check_only) return;
  const kafka::Client client(RD_KAFKA_CONSUMER, settings);
  context.exit_if_check_only();
}

// Reads partitions directly, so it needs no group coordinator and stores nothing in Kafka.
void consume_without_group(StageContext& context, const ConsumerOptions& options);

// Reads as a member of `options.group`, and commits the offsets that a sink has acknowledged.
void consume_in_group(StageContext& context, const ConsumerOptions& options);

}  // namespace runnel::kafka_get
