// Where the schemas of framed values come from: a Schema Registry, or a directory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/cli/command.hpp"

namespace runnel::kafka_get {

struct RegistryOptions {
  std::optional<std::string> location;  // a URL or a directory
  std::optional<std::string> credentials_path;
  std::string ca_path;

  void add_flags(Command& command);
};

struct SchemaText {
  std::string type = "AVRO";  // or JSON, or PROTOBUF
  std::string text;
  std::vector<std::string> references;  // each after those that it uses
};

class SchemaSource {
 public:
  // Returns null if `options` have no location. Throws UsageError or FatalError if they are
  // invalid. It sends no request.
  static std::unique_ptr<SchemaSource> create_source(const RegistryOptions& options,
                                                     StageContext& context);

  virtual ~SchemaSource() = default;

  // `id` is a number or a GUID. Returns nullopt if there is no such schema. Throws RetryableError
  // in an outage, InvalidSchemaError if only this schema is unusable, and otherwise FatalError.
  virtual std::optional<SchemaText> fetch_schema(const std::string& id) = 0;
  virtual std::string describe_source() const = 0;
};

struct InvalidSchemaError : FatalError {
  using FatalError::FatalError;
};

}  // namespace runnel::kafka_get
