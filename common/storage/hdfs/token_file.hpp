// Parses a delegation token from a file in any of the formats that Hadoop writes.
#pragma once

#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace runnel {

// Whether `c` belongs to the URL-safe base64 alphabet.
constexpr bool is_token_character(char c) {
  return is_letter(c) || is_digit(c) || c == '-' || c == '_';
}

// Returns the token in its URL encoding. `contents` is that encoding, the JSON response of
// GETDELEGATIONTOKEN, or a credentials file from `hdfs fetchdt` or YARN. Among several HDFS tokens,
// one whose service contains `cluster` is preferred. Throws a FatalError that names `file_name` and
// quotes none of `contents`.
std::string parse_token_file(std::string_view contents, std::string_view cluster,
                             std::string_view file_name);

}  // namespace runnel
