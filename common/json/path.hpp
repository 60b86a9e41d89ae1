// The path of a field in a JSON document, as given on the command line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::json {

using Path = std::vector<std::string>;  // object keys, and array indexes in decimal

// Parses a dotted path (`meta.times.0`) or a JSON pointer (`/meta/times/0`). If `path` is neither,
// throws a UsageError that names `flag`.
Path parse_path(std::string_view flag, std::string_view path);

}  // namespace runnel::json
