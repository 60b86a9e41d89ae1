#include "tools/ev-check/avro_validator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/error.hpp"
#include "tools/ev-check/avro_numbers.hpp"

namespace runnel::ev_check {
namespace {

namespace dom = simdjson::dom;
using Json = dom::element_type;
using Kind = AvroType::Kind;

// Without a step limit, nested unions of records could take time exponential in their depth.
constexpr size_t steps_per_byte = 32;
constexpr size_t base_step_limit = 100'000;
constexpr size_t max_path_segments = 12;

struct StepLimitError : Error {
  StepLimitError() : Error(ExitCode::failure, "Avro validation exceeded its step limit") {}
};

// Avro's JSON encodes each byte as a character up to U+00FF, whose UTF-8 bytes are all below 0xC4.
bool is_byte_string(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c & 0xFF) < 0xC4; });
}

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

// Returns whether `value` has the JSON type that `type` requires, regardless of its contents.
bool matches_json_type(dom::element value, const AvroType& type) {
  // clang-format off
  switch (type.kind) {
    case Kind::null: return value.is_null();
    case Kind::boolean: return value.is_bool();
    case Kind::int32: case Kind::int64: return value.type() == Json::INT64 || value.type() == Json::UINT64;
    case Kind::floating_point: return value.is_number();
    case Kind::array: return value.is_array();
    case Kind::map: case Kind::record: return value.is_object();
    case Kind::union_type: return true;
    default: return value.is_string();
  }
  // clang-format on
}

std::string_view describe_json_type(dom::element value) {
  // clang-format off
  switch (value.type()) {
    case Json::ARRAY: return "an array";
    case Json::OBJECT: return "an object";
    case Json::STRING: return "a string";
    case Json::BOOL: return "a boolean";
    case Json::NULL_VALUE: return "null";
    case Json::DOUBLE: return std::abs(double(value)) > 9e18 ? "a huge number" : "a floating-point number";
    default: return "an integer";
  }
  // clang-format on
}

std::string describe_mismatch(dom::element value, const AvroType& type) {
  if (type.decimal && value.is_number()) {
    return fmt::format("has more than {} digits before the decimal point or {} after it",
                       type.decimal->max_integer_digits, type.decimal->max_fraction_digits);
  }
  if (type.kind == Kind::union_type || !matches_json_type(value, type)) {
    std::string expected = type.kind == Kind::union_type ? "" : type.name;
    if (type.kind == Kind::union_type) {
      for (const AvroType* branch : type.children)
        expected += (expected.empty() ? "" : " or ") + branch->name;
    }
    return fmt::format("is {}, but must be {}", describe_json_type(value), expected);
  }
  if (type.kind == Kind::enumeration) return fmt::format("is not a symbol of {}", type.name);
  if (type.kind == Kind::fixed) return fmt::format("is not {}", format_count(type.size, "byte"));
  return type.kind == Kind::bytes ? "has characters that are not bytes"
                                  : fmt::format("is out of range for {}", type.name);
}

}  // namespace

std::string_view AvroValidator::find_error(Value value, size_t text_size) {
  remaining_steps_ = base_step_limit + steps_per_byte * text_size;
  seen_fields_.clear();
  try {
    if (validate_value(value, schema_.get_root_type())) return {};
  } catch (const StepLimitError&) {
    return "the schema's unions exceeded the validation step limit on this body";
  }
  format_error();
  return error_message_;
}

bool AvroValidator::record_error(const AvroType& type, std::optional<Value> value) {
  error_.type = &type;
  error_.value = value;
  error_.path.clear();
  return false;
}

bool AvroValidator::validate_child(std::string_view path_segment, Value value,
                                   const AvroType& type) {
  if (validate_value(value, type)) return true;
  error_.path.push_back(path_segment);
  return false;
}

bool AvroValidator::validate_value(Value value, const AvroType& type) {
  if (remaining_steps_-- == 0) throw StepLimitError();
  if (!matches_json_type(value, type))
    return is_convertible_number(value, type) || record_error(type, value);
  const auto get_text = [&] { return value.get_string().value_unsafe(); };
  switch (type.kind) {
    case Kind::int32:
      return (value.is_int64() && std::in_range<int32_t>(value.get_int64().value_unsafe())) ||
             record_error(type, value);
    case Kind::int64:
      return value.is_int64() || record_error(type, value);
    case Kind::bytes:
      return is_byte_string(get_text()) || record_error(type, value);
    case Kind::fixed:
      return (is_byte_string(get_text()) && count_characters(get_text()) == type.size) ||
             record_error(type, value);
    case Kind::enumeration:
      return type.index.contains(get_text()) || record_error(type, value);
    case Kind::array:
      for (const Value item : dom::array(value)) {
        if (!validate_child("[]", item, *type.children.front())) return false;
      }
      return true;
    case Kind::map:
      return validate_map(dom::object(value), type);
    case Kind::record:
      return validate_record(dom::object(value), type);
    case Kind::union_type:
      return validate_union(value, type);
    default:
      return true;
  }
}

// Only the last value of a repeated key counts. This is called only for an invalid value, so a
// valid body costs no search.
bool AvroValidator::is_key_repeated_later(dom::object::iterator member, dom::object::iterator end) {
  for (const std::string_view key = member.key(); ++member != end;) {
    if (remaining_steps_-- == 0) throw StepLimitError();
    if (member.key_equals(key)) return true;
  }
  return false;
}

bool AvroValidator::validate_map(dom::object object, const AvroType& type) {
  for (auto member = object.begin(), end = object.end(); member != end; ++member) {
    if (!validate_child("*", member.value(), *type.children.front()) &&
        !is_key_repeated_later(member, end))
      return false;
  }
  return true;
}

bool AvroValidator::validate_record(dom::object object, const AvroType& type) {
  const size_t base = seen_fields_.size();
  seen_fields_.resize(base + type.fields.size());
  size_t missing_count = type.required_field_count;
  size_t index = 0;  // the next field is tried first: senders usually keep the schema's order
  bool is_valid = true;
  for (auto member = object.begin(), end = object.end(); member != end; ++member) {
    const std::string_view key = member.key();
    if (index >= type.fields.size() || type.fields[index].name != key) {
      if (remaining_steps_-- == 0) throw StepLimitError();
      const auto found = type.index.find(key);
      if (found == type.index.end()) continue;
      index = found->second;
    }
    const AvroType::Field& field = type.fields[index];
    if (std::exchange(seen_fields_[base + index++], 1) == 0 && !field.has_default) --missing_count;
    is_valid = validate_child(field.name, member.value(), *field.type) ||
               is_key_repeated_later(member, end);
    if (!is_valid) break;
  }
  for (index = 0; is_valid && missing_count > 0; ++index) {
    const AvroType::Field& field = type.fields[index];
    if (seen_fields_[base + index] != 0 || field.has_default) continue;
    is_valid = record_error(*field.type, std::nullopt);
    error_.path.push_back(field.name);
  }
  seen_fields_.resize(base);
  return is_valid;
}

// If no branch matches, reports the most specific error: the one with the longest path, and among
// those an invalid value rather than a missing one.
bool AvroValidator::validate_union(Value value, const AvroType& type) {
  ValidationError best_error{&type, value};
  const auto try_branch = [&](Value inner, const AvroType& branch) {
    if (validate_value(inner, branch)) return true;
    const auto rank_error = [](const ValidationError& error) {
      return std::pair(error.path.size(), error.value.has_value());
    };
    if (best_error.type == &type || rank_error(error_) > rank_error(best_error))
      best_error = std::move(error_);
    return false;
  };
  std::optional<std::string_view> wrapper;
  if (dom::object object; value.get(object) == simdjson::SUCCESS && object.size() == 1) {
    if (const auto named_branch = type.index.find(object.begin().key());
        named_branch != type.index.end()) {
      if (try_branch(object.begin().value(), *type.children[named_branch->second])) return true;
      wrapper = named_branch->first;
    }
  }
  for (const AvroType* branch : type.children) {
    // A record with only optional fields would accept any wrapper, by ignoring it as an unknown
    // key.
    if (wrapper && branch->kind == Kind::record && !branch->index.contains(*wrapper)) continue;
    if (matches_json_type(value, *branch) && try_branch(value, *branch)) return true;
  }
  for (const AvroType* branch : type.children) {
    if (is_convertible_number(value, *branch)) return true;
    if (branch->decimal && value.is_number()) best_error.type = branch;
  }
  error_ = std::move(best_error);
  return false;
}

void AvroValidator::format_error() {
  std::string path = error_.path.size() > max_path_segments ? ".." : "";
  for (size_t i = std::min(error_.path.size(), max_path_segments); i-- > 0;) {
    if (!path.empty() && error_.path[i] != "[]") path += '.';
    path += error_.path[i];
  }
  error_message_ =
      fmt::format("{} {}", path.empty() ? "the body" : fmt::format("field '{}'", path),
                  error_.value ? describe_mismatch(*error_.value, *error_.type) : "is missing");
}

}  // namespace runnel::ev_check
