// Converts records to Kafka messages: topic, key, headers and value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/kafka/client.hpp"
#include "common/kafka/flume_envelope.hpp"
#include "common/template/template.hpp"

namespace runnel::kafka_put {

struct MessageOptions {
  std::string topic;
  std::optional<std::string> key;
  // If unset, all headers are sent except those that kafka-get sets.
  std::optional<std::vector<std::string>> header_allowlist;
  bool encodes_envelopes = false;
};

class MessageBuilder {
 public:
  // Throws UsageError if a template is invalid, or if a constant topic is not a valid topic name.
  explicit MessageBuilder(const MessageOptions& options);

  bool has_dynamic_topic() const { return topic_template_.uses_record_text(); }
  Template::Expansion expand_topic(const Record& record) {
    return topic_template_.expand_record(record);
  }

  // Returns the message key, if any. If the key template cannot be expanded, it marks `record`,
  // which is then sent without a key.
  std::optional<std::string_view> resolve_key(Record& record);

  // Enqueues the message in librdkafka. The body of `record` must stay valid until the delivery
  // report for `opaque`.
  rd_kafka_resp_err_t produce_message(const kafka::Client& client, rd_kafka_topic_t* topic,
                                      std::optional<std::string_view> key, const Record& record,
                                      void* opaque);

 private:
  bool should_send_header(std::string_view name) const;
  std::string_view encode_envelope(const Record& record);

  Template topic_template_;
  std::optional<Template> key_template_;
  std::optional<std::vector<std::string>> header_allowlist_;
  bool encodes_envelopes_;
  kafka::FlumeEnvelope envelope_;
  Buffer encoded_value_;
};

}  // namespace runnel::kafka_put
