#include "tools/kafka-get/registry/value_decoder.hpp"

#include "common/format/avro/avro_decoder.hpp"
#include "common/log/log.hpp"
#include "common/process/retry_policy.hpp"
#include "tools/kafka-get/body_mark.hpp"

namespace runnel::kafka_get {
namespace {

constexpr HeaderName schema_id_header{"schema_id"};
constexpr size_t max_schema_count = 10'000;
constexpr Duration schema_error_lifetime = std::chrono::seconds(5);
constexpr RetryPolicy registry_retry_policy{Duration(100), std::chrono::seconds(2)};

std::string format_guid(std::string_view bytes) {
  std::string text;
  for (size_t index = 0; index < bytes.size(); ++index) {
    if (index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    for (const int shift : {4, 0}) text += "0123456789abcdef"[bytes[index] >> shift & 15];
  }
  return text;
}

}  // namespace

std::optional<FramedValue> FramedValue::parse_value(std::string_view value,
                                                    std::string_view id_header) {
  constexpr size_t guid_frame_size = 17;
  constexpr size_t id_frame_size = 5;
  if (id_header.size() == guid_frame_size && id_header.front() == 1)
    return FramedValue{format_guid(id_header.substr(1)), value};
  const bool has_id_header = id_header.size() == id_frame_size && id_header.front() == 0;
  const std::string_view frame = has_id_header ? id_header : value;
  if (frame.size() < id_frame_size || frame.front() != 0) return std::nullopt;
  uint32_t id = 0;
  for (const char byte : frame.substr(1, 4)) id = id << 8 | static_cast<uint8_t>(byte);
  // The registry's ids are positive 32-bit integers.
  if (id == 0 || id > INT32_MAX) return std::nullopt;
  return FramedValue{std::to_string(id), has_id_header ? value : value.substr(id_frame_size)};
}

void ValueDecoder::decode_value(const FramedValue& value, Record& record,
                                const WaitFunction& wait_before_retry) {
  const Schema& schema = find_schema(value.schema_id, wait_before_retry);
  record.set_header(schema_id_header, value.schema_id);
  std::string_view error = schema.error;
  if (schema.avro && schema.avro->get_root_type().kind == AvroType::Kind::bytes) {
    json_.clear();
    avro::append_bytes_as_json(value.datum, json_);
  } else if (schema.avro) {
    error = avro::decode_to_json(value.datum, schema.avro->get_root_type(), max_body_size, json_);
  } else if (error.empty()) {
    error = validator_.validate_value(value.datum);
  }
  if (!error.empty())
    return mark_unsearchable_body(record, fmt::format("cannot decode the value: {}", error));
  record.set_body(schema.avro ? json_.get_view() : value.datum);
  // kafka-put would forward it, and a consumer would then take the JSON for Avro.
  if (record.find_header(schema_guid_header))
    record.remove_headers_if([](std::string_view name) { return name == schema_guid_header; });
}

const ValueDecoder::Schema& ValueDecoder::find_schema(const std::string& id,
                                                      const WaitFunction& wait_before_retry) {
  if (const auto entry = schemas_.find(id); entry != schemas_.end()) {
    if (entry->second.expiry_time == never || Clock::now() < entry->second.expiry_time)
      return entry->second;
    schemas_.erase(entry);
  }
  if (schemas_.size() >= max_schema_count) {
    std::erase_if(schemas_, [](const auto& entry) { return !entry.second.error.empty(); });
    if (schemas_.size() >= max_schema_count / 2) schemas_.clear();
  }
  return schemas_.emplace(id, load_schema(id, wait_before_retry)).first->second;
}

ValueDecoder::Schema ValueDecoder::load_schema(const std::string& id,
                                               const WaitFunction& wait_before_retry) {
  const std::string source = source_->describe_source();
  const auto make_error = [&](std::string_view mark, std::string_view reason) {
    stall_.end_wait();
    log::write_rate_limited("schema", "cannot use the schema {} of {}: {}; its messages are marked",
                            id, source, reason);
    return Schema{{}, std::string(mark), Clock::now() + schema_error_lifetime};
  };
  std::optional<SchemaText> schema;
  stall_.begin_wait(source);
  try {
    schema = registry_retry_policy.retry_with_backoff(
        [&] { return source_->fetch_schema(id); },
        [&](const RetryableError& error, Duration delay) {
          log::write_rate_limited("registry", "cannot get the schema {} from {}: {}; retrying", id,
                                  source, error.what());
          stall_.begin_wait(fmt::format("{}: {}", source, error.what()));
          wait_before_retry(delay);
        });
  } catch (const InvalidSchemaError& error) {
    return make_error("its schema is invalid or refused", error.what());
  }
  if (!schema) return make_error("its schema is unknown", "there is no schema with that id");
  stall_.end_wait();
  if (schema->type == "JSON") return {};
  if (schema->type != "AVRO")
    return make_error("its schema is not Avro or JSON", "its type is " + schema->type);
  try {
    return {AvroSchema::parse_schema("it", schema->text, schema->references)};
  } catch (const FatalError& error) {
    return make_error("its schema is invalid", error.what());
  }
}

}  // namespace runnel::kafka_get
