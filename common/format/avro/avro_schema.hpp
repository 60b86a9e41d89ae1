// The parts of an Avro schema that determine which values are valid. Avro's C library is not used
// because it discards field defaults, which determine whether a field may be missing.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.hpp"

namespace runnel {

struct AvroType {
  enum class Kind {
    null,
    boolean,
    int32,
    int64,
    floating_point,
    bytes,
    string,
    fixed,
    enumeration,
    array,
    map,
    record,
    union_type
  };

  struct Field {
    std::string name;
    const AvroType* type;
    bool has_default;      // false if the default is not a value of `type`
    std::string json_key;  // `name` as a JSON string, and a colon
  };

  // The limits of the logical type `decimal`.
  struct Decimal {
    int64_t max_integer_digits;
    int64_t max_fraction_digits;
  };

  Kind kind;
  std::string name;  // its name as a union branch: "int", "array", "shop.Order"
  std::vector<const AvroType*> children;  // union branches, or the item or value type
  std::vector<Field> fields;
  size_t required_field_count = 0;
  StringMap<size_t> index;  // fields by name or alias, union branches by name, or enum symbols
  std::vector<std::string> symbols;
  size_t size = 0;  // the byte count of a fixed
  std::optional<Decimal> decimal;
};

class AvroSchema {
 public:
  // Both throw a FatalError that names the file (`name` or `path`) and the invalid field.
  // `references` are schemas that define named types for `text`, each after those that it uses.
  static AvroSchema parse_schema(const std::string& name, std::string_view text,
                                 const std::vector<std::string>& references = {});
  static AvroSchema load_schema(const std::string& path);

  AvroSchema(AvroSchema&&) noexcept = default;

  const AvroType& get_root_type() const { return *root_; }
  // Describes the violations of Avro's rules that do not prevent validation.
  const std::vector<std::string>& get_warnings() const { return warnings_; }

 private:
  class Parser;
  AvroSchema() = default;

  std::deque<AvroType> types_;  // a deque, because the types point to each other
  const AvroType* root_ = nullptr;
  std::vector<std::string> warnings_;
};

}  // namespace runnel
