// The JSON forms of a number that are valid although their JSON type is not that of the Avro type.
#pragma once

#include <simdjson.h>

#include "common/format/avro/avro_schema.hpp"

namespace runnel::ev_check {

// Returns whether `value` converts to `type` without loss, as one of: 1.0 or 1e3 for an int or
// long, "NaN" or an infinity for a float or double, or a number for a decimal.
bool is_convertible_number(simdjson::dom::element value, const AvroType& type);

}  // namespace runnel::ev_check
