#include "tools/kafka-put/message_builder.hpp"

#include <algorithm>

#include "common/stream/mark.hpp"

namespace runnel::kafka_put {
namespace {

// librdkafka treats a null pointer as a null value, which differs from an empty one.
const char* get_non_null_data(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

MessageBuilder::MessageBuilder(const MessageOptions& options)
    : topic_template_(options.topic),
      header_allowlist_(options.header_allowlist),
      encodes_envelopes_(options.encodes_envelopes) {
  if (options.key) key_template_.emplace(*options.key);
  if (!has_dynamic_topic())
    kafka::validate_topic_name(topic_template_.expand_record(Record(), 0).text, "-t: ");
}

std::optional<std::string_view> MessageBuilder::resolve_key(Record& record) {
  if (!key_template_) return record.find_header(header::key);
  const auto [key, expansion_error] = key_template_->expand_record(record);
  if (expansion_error.empty()) return key;
  mark_record(record, expansion_error);
  return std::nullopt;
}

bool MessageBuilder::should_send_header(std::string_view name) const {
  if (header_allowlist_)
    return std::ranges::find(*header_allowlist_, name) != header_allowlist_->end();
  return encodes_envelopes_ || (name != header::topic && name != header::partition &&
                                name != header::offset && name != header::key);
}

std::string_view MessageBuilder::encode_envelope(const Record& record) {
  envelope_.headers.clear();
  for (const Header& header : record.get_headers()) {
    if (should_send_header(header.name)) envelope_.headers.emplace_back(header.name, header.value);
  }
  envelope_.body = record.get_body();
  encoded_value_.clear();
  envelope_.write_value(encoded_value_);
  return encoded_value_.get_view();
}

rd_kafka_resp_err_t MessageBuilder::produce_message(const kafka::Client& client,
                                                    rd_kafka_topic_t* topic,
                                                    std::optional<std::string_view> key,
                                                    const Record& record, void* opaque) {
  rd_kafka_headers_t* headers = nullptr;
  const auto add_header = [&](std::string_view name, std::string_view value) {
    if (headers == nullptr) {
      headers = ::rd_kafka_headers_new(header_allowlist_ ? header_allowlist_->size()
                                                         : record.get_headers().size());
    }
    ::rd_kafka_header_add(headers, get_non_null_data(name), std::ssize(name),
                          get_non_null_data(value), std::ssize(value));
  };
  const bool is_wrapped = encodes_envelopes_ && !record.is_tombstone();
  for (const Header& header : record.get_headers()) {
    if (!is_wrapped && should_send_header(header.name)) add_header(header.name, header.value);
  }
  if (record.is_marked()) add_header(kafka::error_header, record.get_error());

  // The event time is not used as the Kafka timestamp: the broker would expire a backfilled event
  // immediately, and reject an event from the future.
  const std::string_view value = is_wrapped ? encode_envelope(record) : record.get_body();
  const rd_kafka_resp_err_t error = ::rd_kafka_producev(
      client.get_handle(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_VALUE,
      record.is_tombstone() ? nullptr : get_non_null_data(value), value.size(),
      RD_KAFKA_VTYPE_MSGFLAGS, is_wrapped ? RD_KAFKA_MSG_F_COPY : 0, RD_KAFKA_VTYPE_KEY,
      key ? get_non_null_data(*key) : nullptr, key.value_or("").size(), RD_KAFKA_VTYPE_HEADERS,
      headers, RD_KAFKA_VTYPE_OPAQUE, opaque, RD_KAFKA_VTYPE_END);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR && headers != nullptr)
    ::rd_kafka_headers_destroy(headers);
  return error;
}

}  // namespace runnel::kafka_put
