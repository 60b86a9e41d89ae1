// Appends JSON values to a buffer.
#pragma once

#include <string_view>

#include "common/base/buffer.hpp"
#include "common/json/strings.hpp"

namespace runnel::json {

// Appends `text` as a JSON string. Returns false, and appends nothing, if it is not UTF-8.
inline bool append_string(std::string_view text, Buffer& out) {
  char* const begin = out.reserve_bytes(get_escape_capacity(text.size()) + 2);
  *begin = '"';
  char* const end = escape_string(text, begin + 1);
  if (end == nullptr) return false;
  *end = '"';
  out.set_end(end + 1);
  return true;
}

}  // namespace runnel::json
