#include "tools/kafka-get/message_writer.hpp"

#include "common/base/clock.hpp"
#include "common/base/digits.hpp"
#include "common/kafka/settings.hpp"
#include "common/stream/line_splitter.hpp"
#include "common/stream/mark.hpp"
#include "tools/kafka-get/body_mark.hpp"
#include "tools/kafka-get/cluster_metadata.hpp"
#include "tools/kafka-get/timestamp_header.hpp"

namespace runnel::kafka_get {
namespace {

constexpr HeaderName kafka_timestamp_header{"kafka_timestamp"};
constexpr HeaderName original_timestamp_header{"original_timestamp"};

std::string_view to_string_view(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

// Returns the total size of the header values. Sets `id_header` if there is a `schema_guid_header`.
size_t read_headers(const rd_kafka_message_t& message, bool includes_headers, Record& record,
                    std::string_view& id_header) {
  rd_kafka_headers_t* headers = nullptr;
  const rd_kafka_resp_err_t error = ::rd_kafka_message_headers(&message, &headers);
  if (error == RD_KAFKA_RESP_ERR__NOENT) return 0;
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    mark_record(record, "its Kafka headers are damaged");
    return 0;
  }
  size_t total_size = 0;
  for (size_t i = 0; i < ::rd_kafka_header_cnt(headers); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    ::rd_kafka_header_get_all(headers, i, &name, &value, &size);
    total_size += size;
    if (*name == '_' && name == schema_guid_header) id_header = to_string_view(value, size);
    if (name == kafka::error_header && !record.is_marked()) {
      record.set_error(to_string_view(value, size));
    } else if (includes_headers) {
      record.add_header(name, to_string_view(value, size));
    }
  }
  return total_size;
}

std::string describe_consumer_error(const rd_kafka_message_t& message) {
  std::string text = ::rd_kafka_message_errstr(&message);
  if (message.err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION) {
    text += fmt::format(
        "; the batch is damaged, or it expands to over a third of receive.message.max.bytes, whose "
        "default is {}; raise that with -X, or move the offset past the batch",
        PrefetchLimiter::default_receive_limit);
  }
  if (message.rkt == nullptr) return text;
  return fmt::format("cannot read the topic '{}'{}: {}", ::rd_kafka_topic_name(message.rkt),
                     message.partition < 0 ? "" : fmt::format(", partition {}", message.partition),
                     text);
}

}  // namespace

MessageWriter::MessageWriter(StageContext& context, const ConsumerOptions& options,
                             std::unique_ptr<SchemaSource> schema_source, kafka::Client& client,
                             Output& output)
    : shutdown_(context.shutdown),
      options_(options),
      client_(client),
      prefetch_limiter_(client),
      output_(output) {
  if (schema_source) decoder_.emplace(std::move(schema_source), context.stalls);
}

void MessageWriter::decode_framed_value(const rd_kafka_message_t& message,
                                        std::string_view id_header) {
  if (id_header.empty() && !record_.get_body().starts_with('\0')) return;
  const auto value =
      FramedValue::parse_value(to_string_view(message.payload, message.len), id_header);
  if (value && decoder_)
    return decoder_->decode_value(*value, record_,
                                  [this](Duration delay) { wait_for_registry(delay); });
  // Other binary values start with a zero too, but few start with two.
  if (!value || (id_header.empty() && record_.get_body()[1] != 0) ||
      std::exchange(has_logged_framing_hint_, true))
    return;
  log::info(
      "a message value looks framed, with the schema id {}; to decode it, add --schema-registry",
      value->schema_id);
}

void MessageWriter::wait_for_registry(Duration delay) {
  output_.flush_buffer();
  if (!shutdown_.is_requested()) shutdown_.sleep_for(delay, ShutdownPhase::service);
  if (shutdown_.is_requested()) throw ShutdownRequested();
}

// Sets the body of `record_` from `value`. Returns whether it decoded a Flume envelope.
bool MessageWriter::read_value(std::string_view value) {
  const bool is_envelope =
      (options_.decodes_envelopes || (!has_logged_envelope_hint_ && !decoder_)) &&
      envelope_.parse_value(value);
  if (is_envelope && options_.decodes_envelopes) {
    record_.set_body(envelope_.body);
    for (const auto& [name, text] : envelope_.headers) record_.add_header(name, text);
    return true;
  }
  record_.set_body(value);
  if (options_.decodes_envelopes) mark_record(record_, "the value is not a Flume Avro envelope");
  if (is_envelope) {
    has_logged_envelope_hint_ = true;
    log::info("a message value parses as a Flume Avro envelope; to decode it, add --flume-avro");
  }
  return false;
}

void MessageWriter::set_time_headers(const rd_kafka_message_t& message) {
  const auto text = record_.find_header(header::timestamp);
  const bool is_millis = text && parse_thirteen_digits(*text);
  if (is_millis && !options_.adds_kafka_timestamp) return;
  const int64_t kafka_millis = ::rd_kafka_message_timestamp(&message, nullptr);
  bool is_foreign = false;
  if (!text) {
    record_.add_header(header::timestamp, kafka_millis >= 0 ? kafka_millis : get_epoch_millis());
  } else if (const auto millis = convert_foreign_epoch(*text)) {
    is_foreign = true;
    record_.set_header(original_timestamp_header, *text);
    record_.set_header(header::timestamp, *millis);
  } else {
    is_foreign = !parse_integer<int64_t>(*text);
  }
  if (kafka_millis >= 0 && (is_foreign || options_.adds_kafka_timestamp))
    record_.set_header(kafka_timestamp_header, kafka_millis);
}

void MessageWriter::build_record(const rd_kafka_message_t& message, bool includes_headers) {
  record_.clear();
  std::string_view id_header;
  prefetch_limiter_.record_consumed_message(
      message, read_headers(message, includes_headers, record_, id_header));
  if (message.payload == nullptr) record_.set_tombstone();
  const bool was_in_envelope =
      message.payload != nullptr && read_value(to_string_view(message.payload, message.len));
  if (message.payload != nullptr && !options_.decodes_envelopes)
    decode_framed_value(message, id_header);
  if (!includes_headers) return;

  set_time_headers(message);
  // As in Flume, an envelope keeps the topic, partition and offset headers of an earlier topic.
  const auto set_position_header = [&](HeaderName name, auto value) {
    if (!was_in_envelope || !record_.find_header(name)) record_.set_header(name, value);
  };
  set_position_header(header::topic, std::string_view(::rd_kafka_topic_name(message.rkt)));
  set_position_header(header::partition, int64_t{message.partition});
  set_position_header(header::offset, message.offset);
  if (message.key != nullptr)
    record_.set_header(header::key, to_string_view(message.key, message.key_len));
}

void MessageWriter::write_message(const rd_kafka_message_t& message, AckTracker* ack_tracker,
                                  StreamId stream, uint64_t position) {
  ++message_count_;
  client_.record_broker_response();
  const bool writes_records = !options_.output.bodies_only;
  build_record(message, writes_records);
  if (std::string_view body = record_.get_body(); body.size() > max_body_size && writes_records) {
    mark_unsearchable_body(record_, make_fragment_reason(max_body_size));
    for (record_.set_body(take_fragment(body, max_body_size)); !body.empty();
         record_.set_body(take_fragment(body, max_body_size))) {
      output_.write_new_record(record_);
    }
  }
  // Only the last fragment has a cursor, so an ack covers the whole message.
  if (ack_tracker != nullptr) ack_tracker->assign_cursor(record_, stream, position);
  output_.write_new_record(record_);
}

void handle_consumer_error(const rd_kafka_message_t& message, bool is_transient) {
  const std::string text = describe_consumer_error(message);
  if (!is_transient && !kafka::is_outage_error(message.err)) throw FatalError("{}", text);
  log::write_rate_limited_text("fetch", text);
}

}  // namespace runnel::kafka_get
