// A librdkafka client that classifies its errors. An outage is logged while librdkafka retries, and
// any other error is kept for the tool to act on. The error and delivery callbacks run only on the
// thread that polls the client.
#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/event_fd.hpp"
#include "common/base/text.hpp"
#include "common/base/unique_handle.hpp"
#include "common/kafka/broker_monitor.hpp"
#include "common/kafka/client_error.hpp"
#include "common/kafka/settings.hpp"

namespace runnel::kafka {

using Queue = UniqueHandle<rd_kafka_queue_t, ::rd_kafka_queue_destroy>;
using Metadata = UniqueHandle<const rd_kafka_metadata_t, ::rd_kafka_metadata_destroy>;
using PartitionList =
    UniqueHandle<rd_kafka_topic_partition_list_t, ::rd_kafka_topic_partition_list_destroy>;

// Sets $SSL_CERT_FILE and $SASL_PATH, so call it before any thread starts. OpenSSL and Cyrus SASL
// otherwise use the paths of the system that they were built for. Unlike ssl.ca.location, the
// variable adds no trust to a client that has a CA of its own.
void export_library_paths();

// Returns whether `error` means only that the cluster is unavailable now, so a retry may succeed.
bool is_outage_error(rd_kafka_resp_err_t error);

class Client {
 public:
  // librdkafka calls these from C code, so they must not throw.
  struct Callbacks {
    std::function<void(const rd_kafka_message_t&)> delivery_callback;
    // Runs inside rd_kafka_consumer_poll().
    std::function<void(bool is_assigned, const rd_kafka_topic_partition_list_t&)>
        rebalance_callback;
    decltype(&::rd_kafka_msg_partitioner_murmur2) partitioner;
  };

  // Throws UsageError if librdkafka rejects one of `settings`. A caller that replaces its client
  // passes the same `wakeup_fd` to each, so that the descriptor can stay in a Poller.
  Client(rd_kafka_type_t type, const Settings& settings, Callbacks callbacks = {},
         std::shared_ptr<EventFd> wakeup_fd = std::make_shared<EventFd>());
  Client(const Client&) = delete;
  ~Client();

  rd_kafka_t* get_handle() const { return handle_.get(); }
  rd_kafka_topic_t* get_topic_handle(std::string_view name);
  std::string get_setting(const char* name) const;

  // The descriptor is readable when process_events() has work, or when a queue that was passed to
  // enable_queue_wakeup() receives an event.
  int get_wakeup_descriptor() const { return wakeup_fd_->get_descriptor(); }
  void enable_queue_wakeup(rd_kafka_queue_t* queue);

  // Reports each broker that this client waits for. Call it once; `stalls` must outlive the client.
  void report_stalls_to(StallMonitor& stalls);

  // See BrokerMonitor::take_fetched_size().
  size_t take_fetched_size() const { return broker_monitor_->take_fetched_size(); }

  // Resets the wakeup descriptor, and runs the pending callbacks.
  void process_events();

  // Returns the fatal error, or else the latest refusal that no response has followed.
  const std::optional<ClientError>& get_error() const { return error_; }

  // Throws a fatal error, or a refusal that came before any response. librdkafka retries a later
  // refusal, which may concern one broker only, like an outage.
  void throw_if_failed() const {
    if (error_ && (error_->is_fatal || !has_received_response_)) throw error_->to_exception();
  }

  // Call after each successful response from a broker. It logs the end of an outage.
  void record_broker_response() {
    has_received_response_ = true;
    if (is_in_outage_) clear_outage();
  }

 private:
  // A group consumer leaves its group by itself, with a timeout. The implicit close in librdkafka
  // would block until an outage ends.
  static void destroy_handle(rd_kafka_t* handle) {
    ::rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }

  void handle_error(rd_kafka_resp_err_t error, std::string_view reason);
  void handle_fatal_error();
  void log_outage(rd_kafka_resp_err_t error, std::string_view reason);
  void clear_outage();

  std::shared_ptr<EventFd> wakeup_fd_;  // shared with librdkafka's threads
  std::shared_ptr<BrokerMonitor> broker_monitor_ = std::make_shared<BrokerMonitor>();  // likewise
  Callbacks callbacks_;
  std::optional<ClientError> error_;
  bool has_received_response_ = false;
  bool is_in_outage_ = false;
  bool was_outage_logged_ = false;
  Clock::time_point next_outage_log_time_;
  UniqueHandle<rd_kafka_t, destroy_handle> handle_;
  Queue main_queue_;
  StringMap<UniqueHandle<rd_kafka_topic_t, ::rd_kafka_topic_destroy>> topic_handles_;
};

}  // namespace runnel::kafka
