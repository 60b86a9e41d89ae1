// Decodes message values in Confluent's framing: the byte 0, a 32-bit schema id and the datum, or
// only the datum, with the byte 1 and the schema's GUID in a Kafka header.
//
// An outage of the registry blocks the caller, because a mark would misfile a valid message.
#pragma once

#include <functional>

#include "common/format/avro/avro_schema.hpp"
#include "common/json/document_text.hpp"
#include "common/record/record.hpp"
#include "tools/kafka-get/registry/schema_source.hpp"

namespace runnel::kafka_get {

inline constexpr std::string_view schema_guid_header = "__value_schema_id";

struct FramedValue {
  std::string schema_id;
  std::string_view datum;

  // `id_header` is the last value of `schema_guid_header`, or empty. Returns nullopt if the value
  // is not framed.
  static std::optional<FramedValue> parse_value(std::string_view value, std::string_view id_header);
};

class ValueDecoder {
 public:
  // Must return after the delay, or throw to stop waiting.
  using WaitFunction = std::function<void(Duration delay)>;

  ValueDecoder(std::unique_ptr<SchemaSource> source, StallMonitor& stalls)
      : source_(std::move(source)), stall_(stalls) {}

  // Replaces the body of `record` with JSON that is valid until the next call, or else marks it.
  void decode_value(const FramedValue& value, Record& record,
                    const WaitFunction& wait_before_retry);

 private:
  struct Schema {
    std::optional<AvroSchema> avro;  // unset for JSON
    std::string error;
    Clock::time_point expiry_time = never;
  };

  const Schema& find_schema(const std::string& id, const WaitFunction& wait_before_retry);
  Schema load_schema(const std::string& id, const WaitFunction& wait_before_retry);

  std::unique_ptr<SchemaSource> source_;
  StallWatch stall_;
  StringMap<Schema> schemas_;
  json::DocumentText validator_;
  Buffer json_;
};

}  // namespace runnel::kafka_get
