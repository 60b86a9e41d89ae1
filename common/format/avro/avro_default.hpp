// Checks the default of a record's field. Its rules are stricter than those for a body: a union's
// value has no wrapper, an integer has no fraction, and a logical type has only its underlying
// form.
#pragma once

#include <simdjson.h>

#include "common/format/avro/avro_schema.hpp"

namespace runnel {

// Up to Avro 1.11, the default of a union must be a value of its first branch.
enum class UnionDefaultRule { first_branch, any_branch };

bool is_valid_default(simdjson::dom::element value, const AvroType& type, UnionDefaultRule rule);

// Returns whether `text` is the string that Avro's JSON has for NaN or an infinity.
inline bool is_non_finite_number(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

}  // namespace runnel
