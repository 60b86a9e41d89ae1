// Reads a password or a key that a user has saved in a file.
#pragma once

#include <string>

#include "common/base/text.hpp"
#include "common/base/text_file.hpp"
#include "common/base/units.hpp"

namespace runnel {

// Returns the text without a byte order mark and the line ends after it, which editors add. Throws
// a FatalError that does not quote the text.
inline std::string read_secret_file(const std::string& path) {
  std::string text(strip_bom(read_text_file(path, 64 * kibibyte)));
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

}  // namespace runnel
