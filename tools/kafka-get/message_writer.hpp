// Converts Kafka messages to records, and writes them to the output.
#pragma once

#include "common/delivery/ack_tracker.hpp"
#include "common/kafka/flume_envelope.hpp"
#include "tools/kafka-get/consumer_options.hpp"
#include "tools/kafka-get/prefetch_limiter.hpp"
#include "tools/kafka-get/registry/value_decoder.hpp"

namespace runnel::kafka_get {

using KafkaMessage = UniqueHandle<rd_kafka_message_t, ::rd_kafka_message_destroy>;

class MessageWriter {
 public:
  // `schema_source` may be null.
  MessageWriter(StageContext& context, const ConsumerOptions& options,
                std::unique_ptr<SchemaSource> schema_source, kafka::Client& client, Output& output);

  bool has_reached_max_count() const { return message_count_ == options_.limits.count; }

  // If `ack_tracker` is not null, the record gets a cursor at `position` of `stream`. A body over
  // `max_body_size` is written as marked fragments. Throws ShutdownRequested if a stop interrupts a
  // wait for the schema registry.
  void write_message(const rd_kafka_message_t& message, AckTracker* ack_tracker, StreamId stream,
                     uint64_t position);

  void set_partition_count(size_t count) { prefetch_limiter_.set_partition_count(count); }

 private:
  void build_record(const rd_kafka_message_t& message, bool includes_headers);
  void set_time_headers(const rd_kafka_message_t& message);
  bool read_value(std::string_view value);
  void decode_framed_value(const rd_kafka_message_t& message, std::string_view id_header);
  void wait_for_registry(Duration delay);

  const ShutdownToken& shutdown_;
  const ConsumerOptions& options_;
  kafka::Client& client_;
  PrefetchLimiter prefetch_limiter_;
  Output& output_;
  Record record_;
  kafka::FlumeEnvelope envelope_;
  std::optional<ValueDecoder> decoder_;
  bool has_logged_envelope_hint_ = false;
  bool has_logged_framing_hint_ = false;
  uint64_t message_count_ = 0;
};

// Handles a `message` that carries an error. Logs it if `is_transient` is set or the error is an
// outage, and otherwise throws FatalError. The text names the partition, and the fix if it is
// known.
void handle_consumer_error(const rd_kafka_message_t& message, bool is_transient = false);

}  // namespace runnel::kafka_get
