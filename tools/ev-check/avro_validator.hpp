// Checks that a JSON value can be converted to an Avro schema, and names the invalid field if not.
//
// Converters accept plain JSON, while Avro's JSON encoding wraps a union's value in an object with
// the name of its type. Both forms are valid here. Fields that are not in the schema are ignored,
// as converters ignore them.
//
// An error names only fields of the schema, with [] for any array item and * for any map key. It
// therefore contains none of the sender's text, and equal errors are counted together.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/avro/avro_schema.hpp"

namespace runnel::ev_check {

class AvroValidator {
 public:
  explicit AvroValidator(AvroSchema schema) : schema_(std::move(schema)) {}

  // Returns an empty string if `value` is valid. `text_size` is the size of its JSON text, which
  // determines the step limit. The result is valid until the next call.
  std::string_view find_error(simdjson::dom::element value, size_t text_size);

 private:
  using Value = simdjson::dom::element;

  struct ValidationError {
    const AvroType* type = nullptr;
    std::optional<Value> value;          // nullopt if the field is missing
    std::vector<std::string_view> path;  // innermost segment first
  };

  bool validate_value(Value value, const AvroType& type);
  bool validate_record(simdjson::dom::object object, const AvroType& type);
  bool validate_map(simdjson::dom::object object, const AvroType& type);
  bool is_key_repeated_later(simdjson::dom::object::iterator member,
                             simdjson::dom::object::iterator end);
  bool validate_union(Value value, const AvroType& type);
  bool validate_child(std::string_view path_segment, Value value, const AvroType& type);
  // Stores the error in `error_`, and returns false.
  bool record_error(const AvroType& type, std::optional<Value> value);
  void format_error();

  AvroSchema schema_;
  size_t remaining_steps_ = 0;
  std::vector<char> seen_fields_;  // a stack: one flag per field of each enclosing record
  ValidationError error_;
  std::string error_message_;
};

}  // namespace runnel::ev_check
