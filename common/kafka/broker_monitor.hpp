// Names the brokers that a client waits for. librdkafka is silent about a broker that accepts
// connections but does not respond, until a request times out after a minute.
//
// librdkafka's interceptors report each request, response and connection attempt here, from the
// thread that owns the connection. A timer thread turns them into stall reports, so a report does
// not depend on the thread that polls the client.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "common/kafka/broker_connection.hpp"
#include "common/process/stall.hpp"

namespace runnel::kafka {

// Any thread may call it. It must outlive the client that it observes.
class BrokerMonitor {
 public:
  void add_interceptors(rd_kafka_conf_t& conf);

  // `fetch_wait` is the time for which a healthy broker may hold a Fetch request. `uses_acks` is
  // false with acks=0, where a Produce request has no response.
  void start_reporting(StallMonitor& stalls, Duration fetch_wait, bool uses_acks);
  void stop_reporting();

  // Adds `reason` to the reports of the brokers whose address it contains.
  void record_error(std::string_view reason);

  // Returns the size of the largest Fetch response since the last call, or 0. A response counts
  // once its connection sends the next Fetch request, which shows that the prefetch queue had room.
  size_t take_fetched_size() {
    return fetched_size_.load(std::memory_order_relaxed) == 0 ? 0 : fetched_size_.exchange(0);
  }

 private:
  struct MonitoredConnection {
    BrokerConnection state;
    int32_t broker_id = -1;
    std::string address;
    std::string error;
    size_t fetch_response_size = 0;
    std::optional<StallWatch> watch;
    Clock::time_point watch_start;
  };

  void handle_state_change(int32_t broker_id, const char* host, int port, std::string_view state);
  void handle_request(int socket, int32_t broker_id, int16_t api_key);
  void handle_response(int16_t api_key, size_t size, bool is_success);
  void update_reports(StallMonitor& stalls, Duration fetch_wait);

  std::atomic<size_t> fetched_size_ = 0;
  std::atomic<bool> tracks_produce_requests_ = false;
  std::mutex mutex_;
  std::map<std::thread::id, MonitoredConnection> connections_;
  std::jthread timer_thread_;
};

}  // namespace runnel::kafka
