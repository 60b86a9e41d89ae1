// The schemas of --avro-schema, whose path is a template. A file is loaded at its first use, and
// again when it has changed. If the new version is invalid or missing, the old one stays in use.
#pragma once

#include <optional>
#include <string>

#include "common/base/result.hpp"
#include "common/template/template.hpp"
#include "tools/ev-check/avro_validator.hpp"

namespace runnel::ev_check {

class SchemaFiles {
 public:
  // Throws UsageError for an invalid template. Throws FatalError if it has no escape and the file
  // is invalid, or if the directory before its first escape is missing.
  explicit SchemaFiles(const std::string& path_template);

  // The result is valid until the next call. Its error does not quote `record`.
  Result<AvroValidator*> find_validator(const Record& record, int64_t now_millis);

 private:
  struct SchemaFile {
    std::optional<AvroValidator> validator;
    std::string version;  // from the file's status
    int64_t check_millis = 0;
  };

  static void load_file(const std::string& path, SchemaFile& file);

  Template template_;
  std::string missing_error_;
  StringMap<SchemaFile> files_;
  size_t eviction_size_ = 0;
};

}  // namespace runnel::ev_check
