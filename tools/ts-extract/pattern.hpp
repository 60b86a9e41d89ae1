// Parses Java date patterns and strftime formats into a common list of tokens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/time/timestamp_fields.hpp"

namespace runnel::ts_extract {

struct Token {
  TimeField field;
  size_t width = 0;  // the digits of a number that is adjacent to another; 0 if not a number
  std::string text;  // only for a literal
};

// A `pattern` with an unquoted '%' is a strftime format. Throws UsageError if `pattern` cannot
// identify a day, or has a common mistake such as `hh` for `HH`.
std::vector<Token> parse_pattern(std::string_view pattern);

}  // namespace runnel::ts_extract
