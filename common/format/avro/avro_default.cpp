#include "common/format/avro/avro_default.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>

#include "common/json/json_validator.hpp"

namespace runnel {
namespace {

// Avro's Java library parses a string that is the default of a float or double.
bool is_number_in_string(simdjson::dom::element value) {
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS) return false;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() &&
         (std::isfinite(number) || is_non_finite_number(text));
}

}  // namespace

bool is_valid_default(simdjson::dom::element value, const AvroType& type, UnionDefaultRule rule) {
  using Kind = AvroType::Kind;
  switch (type.kind) {
    case Kind::null:
      return value.is_null();
    case Kind::boolean:
      return value.is_bool();
    case Kind::int32:
      return value.is_int64() && std::in_range<int32_t>(int64_t(value));
    case Kind::int64:
      return value.is_int64();
    case Kind::floating_point:
      return value.is_number() || is_number_in_string(value);
    case Kind::enumeration:
      return value.is_string() && type.index.contains(std::string_view(value));
    case Kind::array:
      if (!value.is_array()) return false;
      for (const simdjson::dom::element item : simdjson::dom::array(value)) {
        if (!is_valid_default(item, *type.children.front(), rule)) return false;
      }
      return true;
    case Kind::map:
      if (!value.is_object()) return false;
      for (const auto entry : simdjson::dom::object(value)) {
        if (!is_valid_default(entry.value, *type.children.front(), rule)) return false;
      }
      return true;
    case Kind::record:
      return value.is_object() &&
             std::ranges::all_of(type.fields, [&](const AvroType::Field& field) {
               const auto member = find_member(value, field.name);
               return member ? is_valid_default(*member, *field.type, rule) : field.has_default;
             });
    case Kind::union_type:
      return std::ranges::any_of(
          std::span(type.children)
              .first(rule == UnionDefaultRule::first_branch ? 1 : type.children.size()),
          [&](const AvroType* branch) { return is_valid_default(value, *branch, rule); });
    default:
      return value.is_string();
  }
}

}  // namespace runnel
