#include "common/kafka/broker_monitor.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <utility>

namespace runnel::kafka {
namespace {

constexpr const char* interceptor_name = "runnel";
constexpr Duration report_update_interval = std::chrono::seconds(1);

std::string get_peer_address(int socket) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getpeername(socket, address, &size) != 0 ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "";
  }
  return fmt::format("{}:{}", host.data(), port.data());
}

std::string describe_broker(int32_t broker_id, std::string_view address) {
  if (address.empty()) return "the group's coordinator";
  return broker_id < 0 ? fmt::format("the broker at {}", address)
                       : fmt::format("broker {} at {}", broker_id, address);
}

}  // namespace

void BrokerMonitor::add_interceptors(rd_kafka_conf_t& conf) {
  static constexpr auto on_state_change = [](rd_kafka_t*, int32_t broker_id, const char*,
                                             const char* host, int port, const char* state,
                                             void* self) {
    static_cast<BrokerMonitor*>(self)->handle_state_change(broker_id, host, port, state);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  static constexpr auto on_request = [](rd_kafka_t*, int socket, const char*, int32_t broker_id,
                                        int16_t api_key, int16_t, int32_t, size_t, void* self) {
    static_cast<BrokerMonitor*>(self)->handle_request(socket, broker_id, api_key);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  static constexpr auto on_response = [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key,
                                         int16_t, int32_t, size_t size, int64_t,
                                         rd_kafka_resp_err_t error, void* self) {
    static_cast<BrokerMonitor*>(self)->handle_response(api_key, size,
                                                       error == RD_KAFKA_RESP_ERR_NO_ERROR);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  ::rd_kafka_conf_interceptor_add_on_new(
      &conf, interceptor_name,
      [](rd_kafka_t* client, const rd_kafka_conf_t*, void* self, char*, size_t) {
        ::rd_kafka_interceptor_add_on_broker_state_change(client, interceptor_name, on_state_change,
                                                          self);
        ::rd_kafka_interceptor_add_on_request_sent(client, interceptor_name, on_request, self);
        return ::rd_kafka_interceptor_add_on_response_received(client, interceptor_name,
                                                               on_response, self);
      },
      this);
}

void BrokerMonitor::handle_state_change(int32_t broker_id, const char* host, int port,
                                        std::string_view state) {
  // The thread that creates a connection, not its owner, reports its first INIT.
  if (state == "INIT") return;
  const std::scoped_lock lock(mutex_);
  MonitoredConnection& connection = connections_[std::this_thread::get_id()];
  if (state == "DOWN") {
    connection.state.record_disconnected(Clock::now());
  } else if (state == "UP" || state == "UPDATE") {
    connection.state.record_connected();
    connection.error.clear();
  } else if (state == "TRY_CONNECT") {
    connection.broker_id = broker_id;
    // The connection to a coordinator has no fixed address, so handle_request() finds it.
    connection.address = port == 0 ? "" : fmt::format("{}:{}", host, port);
    connection.state.record_connecting(Clock::now());
  }
}

void BrokerMonitor::handle_request(int socket, int32_t broker_id, int16_t api_key) {
  if (ApiKey{api_key} == ApiKey::produce && !tracks_produce_requests_) return;
  const std::scoped_lock lock(mutex_);
  MonitoredConnection& connection = connections_[std::this_thread::get_id()];
  connection.broker_id = broker_id;
  if (connection.address.empty()) connection.address = get_peer_address(socket);
  connection.state.record_request(ApiKey{api_key}, Clock::now());
  if (ApiKey{api_key} == ApiKey::fetch) {
    fetched_size_ =
        std::max(fetched_size_.load(), std::exchange(connection.fetch_response_size, 0));
  }
}

void BrokerMonitor::handle_response(int16_t api_key, size_t size, bool is_success) {
  const std::scoped_lock lock(mutex_);
  const auto found = connections_.find(std::this_thread::get_id());
  if (found == connections_.end()) return;
  found->second.state.record_response(ApiKey{api_key}, is_success, Clock::now());
  if (ApiKey{api_key} == ApiKey::fetch) found->second.fetch_response_size = size;
}

void BrokerMonitor::record_error(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  for (auto& [thread, connection] : connections_) {
    if (!connection.address.empty() &&
        reason.find(connection.address + "/") != std::string_view::npos) {
      connection.error = reason;
    }
  }
}

void BrokerMonitor::start_reporting(StallMonitor& stalls, Duration fetch_wait, bool uses_acks) {
  tracks_produce_requests_ = uses_acks;
  timer_thread_ = std::jthread([this, &stalls, fetch_wait](const std::stop_token& stop) {
    std::condition_variable_any timer;
    std::unique_lock lock(mutex_);
    while (!timer.wait_for(lock, stop, report_update_interval,
                           [&] { return stop.stop_requested(); })) {
      update_reports(stalls, fetch_wait);
    }
  });
}

void BrokerMonitor::stop_reporting() {
  timer_thread_ = {};
  const std::scoped_lock lock(mutex_);
  for (auto& [thread, connection] : connections_) connection.watch.reset();
}

void BrokerMonitor::update_reports(StallMonitor& stalls, Duration fetch_wait) {
  const Clock::time_point now = Clock::now();
  for (auto& [thread, connection] : connections_) {
    const auto wait_start = connection.state.get_wait_start(fetch_wait, now);
    if (wait_start != connection.watch_start) connection.watch.reset();
    if (!wait_start || now - *wait_start < report_update_interval) continue;
    connection.watch_start = *wait_start;
    std::string_view cause = connection.error;
    if (cause.empty()) {
      cause = connection.state.has_requests() ? "it does not respond to requests"
                                              : "it does not accept connections";
    }
    if (!connection.watch) connection.watch.emplace(stalls);
    connection.watch->begin_wait(
        fmt::format("{}; {}", describe_broker(connection.broker_id, connection.address), cause),
        *wait_start);
  }
}

}  // namespace runnel::kafka
