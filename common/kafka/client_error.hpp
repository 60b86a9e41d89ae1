// Classifies the errors of a whole librdkafka client, and adds the likely fix to their messages.
// librdkafka has one code for several causes, so some are told apart by their text.
#pragma once

#include <librdkafka/rdkafka.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace runnel::kafka {

struct ClientError {
  enum class Cause {
    configuration,   // the client's properties do not match the broker
    access,          // a refused login or certificate, or a missing permission
    producer_state,  // the broker lost the producer's state, so a new client can continue
  };

  Cause cause;
  std::string message;
  bool is_fatal = false;  // librdkafka does not retry it, so the client is unusable

  Error to_exception() const {
    return {cause == Cause::producer_state ? ExitCode::temporary_failure : ExitCode::failure,
            message};
  }
};

// Returns nullopt if `error` is an outage. `mechanism` is the value of sasl.mechanisms.
std::optional<ClientError> classify_connection_error(rd_kafka_resp_err_t error,
                                                     std::string_view reason,
                                                     std::string_view mechanism);

// `cause` and `reason` are the results of rd_kafka_fatal_error().
ClientError classify_fatal_error(rd_kafka_resp_err_t cause, std::string_view reason);

// `reason` says why librdkafka repeats its request for a producer id. Returns false for the causes
// that pass by themselves.
bool is_producer_id_refusal(std::string_view reason);

// Returns the part of `reason`, the error text of rd_kafka_conf_set(), that does not quote `value`.
std::string describe_property_error(rd_kafka_conf_res_t result, std::string_view reason,
                                    std::string_view value);

}  // namespace runnel::kafka
