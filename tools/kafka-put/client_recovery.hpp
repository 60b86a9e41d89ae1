// Decides when to replace a client that has failed, and reports the failure as a stall.
//
// A new client gets a new producer id, and reads the credentials and certificates again. A failure
// has ended once a record is delivered, or a new client has run without an error for a while.
#pragma once

#include <optional>

#include "common/kafka/client_error.hpp"
#include "common/log/log.hpp"
#include "common/process/stall.hpp"

namespace runnel::kafka_put {

class ClientRecovery {
 public:
  static constexpr Duration restart_interval = std::chrono::seconds(2);
  static constexpr Duration probation_time = std::chrono::seconds(5);

  explicit ClientRecovery(StallMonitor& monitor) : watch_(monitor) {}

  // Returns the latest error of the failure, or nullopt if there is no failure.
  const std::optional<kafka::ClientError>& get_error() const { return error_; }

  // `error` is that of the current client. Returns whether to replace that client now.
  bool should_restart(const std::optional<kafka::ClientError>& error, Clock::time_point now) {
    if (!error) {
      if (error_ && now >= restart_time_ + probation_time) end_failure();
      return false;
    }
    if (!error_) {
      // A refusal may concern one broker only, in which case a delivery soon clears it.
      restart_time_ = error->is_fatal ? std::max(restart_time_, now - restart_interval) : now;
      log_failure(*error);
    }
    error_ = error;
    watch_.begin_wait("Kafka to accept this client; " + error->message, now);
    if (now < restart_time_ + restart_interval) return false;
    restart_time_ = now;
    return true;
  }

  void end_failure() {
    if (std::exchange(error_, std::nullopt)) watch_.end_wait();
  }

 private:
  static void log_failure(const kafka::ClientError& error) {
    if (error.cause != kafka::ClientError::Cause::producer_state)
      return log::write_rate_limited_text("access", error.message);
    log::write_rate_limited(
        "restart",
        "{}; continuing with a new producer id; if a leader was elected uncleanly, Kafka has "
        "discarded records that it had acknowledged",
        error.message);
  }

  StallWatch watch_;
  std::optional<kafka::ClientError> error_;
  Clock::time_point restart_time_;
};

}  // namespace runnel::kafka_put
