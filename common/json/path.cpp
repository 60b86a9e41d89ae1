#include "common/json/path.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::json {
namespace {

std::string unescape_pointer_segment(std::string_view segment) {
  std::string key;
  while (!segment.empty()) {
    if (consume_prefix(segment, "~0")) {
      key += '~';
    } else if (consume_prefix(segment, "~1")) {
      key += '/';
    } else {
      key += segment.front();
      segment.remove_prefix(1);
    }
  }
  return key;
}

}  // namespace

Path parse_path(std::string_view flag, std::string_view path) {
  Path segments;
  if (consume_prefix(path, "/")) {
    for (const auto segment : split_text(path, '/'))
      segments.push_back(unescape_pointer_segment(segment));
    return segments;
  }
  if (!consume_prefix(path, "$.")) consume_prefix(path, ".");  // the root in JSONPath or jq
  for (const std::string_view segment : split_text(path, '.')) {
    if (segment.empty() || segment.ends_with(']')) {
      throw UsageError(
          "{}: '{}' is not a JSON field path; write one like ts, meta.times.0 or /meta/times/0",
          flag, path);
    }
    segments.emplace_back(segment);
  }
  return segments;
}

}  // namespace runnel::json
