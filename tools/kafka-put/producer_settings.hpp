// The librdkafka properties of kafka-put. No default conflicts with a property that the user sets.
#pragma once

#include "common/kafka/settings.hpp"

namespace runnel::kafka_put {

kafka::Settings build_producer_settings(const kafka::ClientOptions& options);

bool has_partitioner_setting(const kafka::Settings& settings);

}  // namespace runnel::kafka_put
