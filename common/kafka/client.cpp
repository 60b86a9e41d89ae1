#include "common/kafka/client.hpp"

#include <syslog.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/library_version.hpp"
#include "common/log/log.hpp"

namespace runnel::kafka {
namespace {

const LibraryVersion librdkafka_library("librdkafka",
                                        []() -> std::string { return ::rd_kafka_version_str(); });

constexpr Duration destroy_timeout = std::chrono::seconds(2);
constexpr Duration min_logged_throttle_delay = std::chrono::seconds(1);
constexpr uint64_t max_reconnect_backoff_ms = 2000;

void handle_log(const rd_kafka_t* /*client*/, int level, const char* facility, const char* text) {
  const std::string_view facility_name = facility;
  if (level == LOG_DEBUG) {  // enabled by -X debug=...
    log::info("{}: {}", facility_name, text);
  } else if (level <= LOG_WARNING && (facility_name == "CONFWARN" || facility_name == "OFFSET" ||
                                      facility_name == "MAXPOLL")) {
    log::write_rate_limited(facility_name, "{}", text);
  } else if (facility_name == "GETPID" && is_producer_id_refusal(text)) {
    log::write_rate_limited(facility_name,
                            "{}; if the broker does not support idempotence, use -X "
                            "enable.idempotence=false",
                            text);
  } else {  // handle_error() receives the errors too
    log::debug("{}: {}", facility_name, text);
  }
}

// Kafka enforces a quota by delaying requests, and returns no error.
void handle_throttle(rd_kafka_t* /*client*/, const char* broker, int32_t /*broker_id*/,
                     int delay_ms, void* /*opaque*/) {
  if (Duration(delay_ms) < min_logged_throttle_delay) return;
  log::write_rate_limited("throttle",
                          "the broker {} delays requests by {} ms, because this user or client.id "
                          "exceeds its quota; raise the quota with kafka-configs.sh",
                          broker, delay_ms);
}

}  // namespace

void export_library_paths() {
  if (const auto path = find_system_ca_file()) ::setenv("SSL_CERT_FILE", path->c_str(), 1);
  std::error_code ignored;
  const auto bundled_plugins =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
      "lib/runnel/sasl2";
  if (bundled_plugins.is_absolute() && is_directory(bundled_plugins, ignored))
    ::setenv("SASL_PATH", bundled_plugins.c_str(), 0);
}

bool is_outage_error(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
      return true;
    default:
      return false;
  }
}

Client::Client(rd_kafka_type_t type, const Settings& settings, Callbacks callbacks,
               std::shared_ptr<EventFd> wakeup_fd)
    : wakeup_fd_(std::move(wakeup_fd)), callbacks_(std::move(callbacks)) {
  std::array<char, 512> error_text{};
  UniqueHandle<rd_kafka_conf_t, ::rd_kafka_conf_destroy> conf(::rd_kafka_conf_new());
  const uint64_t max_backoff_ms = std::max(
      max_reconnect_backoff_ms, find_integer_setting(settings, "reconnect.backoff.ms").value_or(0));
  Settings all_settings{{"client.id", std::string(log::get_tool_name())},
                        {"reconnect.backoff.max.ms", std::to_string(max_backoff_ms)}};
  all_settings.insert(all_settings.end(), settings.begin(), settings.end());
  for (const auto& [name, value] : all_settings) {
    const auto result = ::rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(),
                                            error_text.data(), error_text.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    throw UsageError("invalid Kafka property {}: {}", name,
                     describe_property_error(result, error_text.data(), value));
  }
  broker_monitor_->add_interceptors(*conf);
  ::rd_kafka_conf_set_throttle_cb(conf.get(), handle_throttle);
  ::rd_kafka_conf_set_opaque(conf.get(), this);
  ::rd_kafka_conf_set_log_cb(conf.get(), handle_log);
  ::rd_kafka_conf_set_error_cb(
      conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
        static_cast<Client*>(self)->handle_error(static_cast<rd_kafka_resp_err_t>(error), reason);
      });
  if (callbacks_.delivery_callback) {
    ::rd_kafka_conf_set_dr_msg_cb(
        conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
          static_cast<Client*>(self)->callbacks_.delivery_callback(*message);
        });
  }

  if (callbacks_.rebalance_callback) {
    ::rd_kafka_conf_set_rebalance_cb(conf.get(),
                                     [](rd_kafka_t*, rd_kafka_resp_err_t event,
                                        rd_kafka_topic_partition_list_t* list, void* self) {
                                       static_cast<Client*>(self)->callbacks_.rebalance_callback(
                                           event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, *list);
                                     });
  }
  // The default topic configuration exists only once a topic property has been set, so `settings`
  // must include one.
  if (callbacks_.partitioner != nullptr) {
    ::rd_kafka_topic_conf_set_partitioner_cb(::rd_kafka_conf_get_default_topic_conf(conf.get()),
                                             callbacks_.partitioner);
  }

  rd_kafka_conf_t* const released_conf = conf.release();  // rd_kafka_new() owns it on success
  handle_.reset(::rd_kafka_new(type, released_conf, error_text.data(), error_text.size()));
  if (!handle_) {
    conf.reset(released_conf);
    throw UsageError("cannot create a Kafka client with these properties: {}", error_text.data());
  }
  main_queue_.reset(::rd_kafka_queue_get_main(get_handle()));
  enable_queue_wakeup(main_queue_.get());
  wakeup_fd_->notify_waiters();  // for events queued before the previous call
}

// After a topic that it consumed has been deleted, librdkafka may block forever on one of its own
// threads. All work is complete by then, so the handle is destroyed on a separate thread, which is
// detached after `destroy_timeout`.
Client::~Client() {
  ::rd_kafka_queue_cb_event_enable(main_queue_.get(), nullptr, nullptr);
  broker_monitor_->stop_reporting();
  topic_handles_.clear();
  main_queue_.reset();
  std::packaged_task<void()> destroy_task(
      [handle = std::move(handle_), wakeup_fd = wakeup_fd_, monitor = broker_monitor_]() mutable {
        handle.reset();
      });
  const std::future<void> destroyed = destroy_task.get_future();
  std::thread destroy_thread(std::move(destroy_task));
  if (destroyed.wait_for(destroy_timeout) == std::future_status::ready) {
    destroy_thread.join();
  } else {
    destroy_thread.detach();
  }
}

rd_kafka_topic_t* Client::get_topic_handle(std::string_view name) {
  if (const auto cached = topic_handles_.find(name); cached != topic_handles_.end())
    return cached->second.get();
  rd_kafka_topic_t* created_topic =
      ::rd_kafka_topic_new(get_handle(), std::string(name).c_str(), nullptr);
  if (created_topic == nullptr) {
    throw UsageError("cannot open the topic '{}': {}", name,
                     ::rd_kafka_err2str(::rd_kafka_last_error()));
  }
  topic_handles_.emplace(name, created_topic);
  return created_topic;
}

std::string Client::get_setting(const char* name) const {
  size_t size = 0;
  ::rd_kafka_conf_get(::rd_kafka_conf(get_handle()), name, nullptr, &size);
  std::vector<char> value(size + 1);
  ::rd_kafka_conf_get(::rd_kafka_conf(get_handle()), name, value.data(), &size);
  return value.data();
}

void Client::enable_queue_wakeup(rd_kafka_queue_t* queue) {
  ::rd_kafka_queue_cb_event_enable(
      queue,
      [](rd_kafka_t*, void* wakeup_fd) { static_cast<EventFd*>(wakeup_fd)->notify_waiters(); },
      wakeup_fd_.get());
}

void Client::process_events() {
  wakeup_fd_->reset_counter();
  while (::rd_kafka_poll(get_handle(), 0) > 0) {
  }
}

void Client::report_stalls_to(StallMonitor& stalls) {
  const Duration fetch_wait(parse_integer<int>(get_setting("fetch.wait.max.ms")).value_or(0));
  broker_monitor_->start_reporting(stalls, fetch_wait, get_setting("request.required.acks") != "0");
}

void Client::handle_error(rd_kafka_resp_err_t error, std::string_view reason) {
  if (error == RD_KAFKA_RESP_ERR__FATAL) return handle_fatal_error();
  if (error_ && error_->is_fatal) return;
  const auto refusal = classify_connection_error(error, reason, get_setting("sasl.mechanisms"));
  broker_monitor_->record_error(refusal ? refusal->message : reason);
  if (refusal) {
    error_ = refusal;
    if (has_received_response_) log::write_rate_limited("access", "{}; retrying", error_->message);
    is_in_outage_ = true;
  } else if (!is_in_outage_) {
    log_outage(error, reason);
  }
}

void Client::handle_fatal_error() {
  std::array<char, 512> reason{};
  const auto cause = ::rd_kafka_fatal_error(get_handle(), reason.data(), reason.size());
  error_ = classify_fatal_error(cause, reason.data());
}

// While one of several brokers is down, errors and responses alternate, so the message is limited
// to one per minute.
void Client::log_outage(rd_kafka_resp_err_t error, std::string_view reason) {
  is_in_outage_ = true;
  was_outage_logged_ = Clock::now() >= next_outage_log_time_;
  if (!was_outage_logged_) return;
  next_outage_log_time_ = Clock::now() + std::chrono::minutes(1);
  // Newer librdkafka versions do not report that a broker closed the connection, only that all
  // brokers are down.
  const bool may_lack_tls =
      !has_received_response_ && (reason.find("SSL") != std::string_view::npos ||
                                  error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN);
  log::warning("waiting for Kafka: {}{}", reason,
               may_lack_tls ? "; check security.protocol, and whether this port uses TLS" : "");
}

void Client::clear_outage() {
  is_in_outage_ = false;
  if (error_ && !error_->is_fatal) error_.reset();
  if (std::exchange(was_outage_logged_, false)) log::info("Kafka is reachable again");
}

}  // namespace runnel::kafka
