// Keeps librdkafka's prefetch queue and its responses small, without letting the queue run empty.
//
// Once the queue is full, librdkafka checks it again only a second later, which would limit the
// throughput to one queue per second. Version 2.2 has fetch.queue.backoff.ms for that delay. With
// older versions the fetcher threads must be woken, and setting the SASL credentials to their
// current values is the only call that does so without another effect.
#pragma once

#include <string>

#include "common/base/units.hpp"
#include "common/kafka/client.hpp"
#include "tools/kafka-get/fetch_sizer.hpp"

namespace runnel::kafka_get {

class PrefetchLimiter {
 public:
  // librdkafka applies receive.message.max.bytes to a decompressed zstd batch too. It triples its
  // buffer until the batch fits, so only a third of the limit is certain.
  static constexpr uint64_t default_receive_limit = 400'000'000;

  // Returns defaults that do not conflict with the sizes in `user_settings`.
  static kafka::Settings get_default_settings(const kafka::Settings& user_settings) {
    constexpr uint64_t framing_size = 512;
    const auto get_size = [&](std::string_view name, uint64_t default_size) {
      return kafka::find_integer_setting(user_settings, name).value_or(default_size);
    };
    const uint64_t receive_limit = get_size("receive.message.max.bytes", default_receive_limit);
    const uint64_t fetch_size =
        get_size("fetch.max.bytes",
                 std::max(std::min<uint64_t>(default_fetch_size, receive_limit - framing_size),
                          get_size("message.max.bytes", 0)));
    kafka::Settings settings{
        {"queued.min.messages", std::to_string(max_queued_messages)},
        {"queued.max.messages.kbytes", std::to_string(max_queued_bytes / kibibyte)},
        {"message.max.bytes", std::to_string(std::clamp<uint64_t>(fetch_size, 1000, 1'000'000))},
        {"fetch.max.bytes", std::to_string(fetch_size)},
        {"receive.message.max.bytes",
         std::to_string(std::max(default_receive_limit, fetch_size + framing_size))}};
    if (has_queue_backoff_setting()) settings.emplace_back("fetch.queue.backoff.ms", "5");
    return settings;
  }

  explicit PrefetchLimiter(const kafka::Client& client)
      : client_(client),
        configured_fetch_size_(
            parse_integer<size_t>(client.get_setting("fetch.max.bytes")).value_or(0)),
        fetch_sizer_(max_queued_bytes + max_queued_messages * message_overhead,
                     configured_fetch_size_) {
    set_fetch_size(FetchSizer::min_fetch_size);
  }

  // Small responses stay in the CPU's cache, and take less memory. But each request lists every
  // partition, so with many partitions large ones cost less. Any other configured size is kept.
  void set_partition_count(size_t count) {
    if (configured_fetch_size_ == default_fetch_size)
      max_fetch_size_ = std::max<size_t>(mebibyte, count * 32 * kibibyte);
  }

  // Wakes the fetcher threads each time that a quarter of the queue's capacity has been consumed.
  void record_consumed_message(const rd_kafka_message_t& message, size_t headers_size) {
    fetch_sizer_.add_consumed_memory(message.len + message.key_len + headers_size +
                                     message_overhead);
    if (const size_t size = client_.take_fetched_size(); size > 0)
      set_fetch_size(std::min(fetch_sizer_.add_response(size), max_fetch_size_));
    consumed_bytes_ += message.len;
    if (++consumed_messages_ < max_queued_messages / 4 && consumed_bytes_ < max_queued_bytes / 4)
      return;
    consumed_messages_ = 0;
    consumed_bytes_ = 0;
    if (has_queue_backoff_setting()) return;
    ::rd_kafka_error_destroy(::rd_kafka_sasl_set_credentials(
        client_.get_handle(), client_.get_setting("sasl.username").c_str(),
        client_.get_setting("sasl.password").c_str()));
  }

 private:
  static constexpr size_t max_queued_messages = 5000;
  static constexpr size_t max_queued_bytes = 8 * mebibyte;
  static constexpr size_t default_fetch_size = max_queued_bytes / 2;
  static constexpr size_t message_overhead = 320;  // librdkafka's memory for each queued message

  // librdkafka has no call for this, but it reads the integer from its live configuration for each
  // request. A version that cached it would only keep the configured size.
  void set_fetch_size(size_t size) {
    if (std::exchange(fetch_size_, size) == size) return;
    ::rd_kafka_conf_set(const_cast<rd_kafka_conf_t*>(::rd_kafka_conf(client_.get_handle())),
                        "fetch.max.bytes", std::to_string(size).c_str(), nullptr, 0);
  }

  static bool has_queue_backoff_setting() { return ::rd_kafka_version() >= 0x02020000; }

  const kafka::Client& client_;
  size_t configured_fetch_size_;
  FetchSizer fetch_sizer_;
  size_t max_fetch_size_ = SIZE_MAX;
  size_t fetch_size_ = 0;
  size_t consumed_messages_ = 0;
  size_t consumed_bytes_ = 0;
};

}  // namespace runnel::kafka_get
