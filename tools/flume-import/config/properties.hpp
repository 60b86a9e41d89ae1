// Decodes the values of a Flume config file, and warns where they may not mean what they seem to.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/properties/java_properties.hpp"

namespace runnel::flume_import {

struct DecodedValue {
  std::string text;  // in UTF-8
  // Reasons why this decoding, or that of Flume, may differ from what the author intended. Each is
  // a static string that follows the name of the setting in a diagnostic.
  std::vector<std::string_view> warnings;
};

// What to do with enclosing quotes and a trailing '#' comment, which Java includes in the value. In
// a name, a path or a number they are syntax errors (`strip`). In a regex or a command they can be
// intentional (`preserve`).
enum class CleanupMode { strip, preserve };

DecodedValue decode_value(std::string_view raw_value, CleanupMode cleanup_mode);

// Splits `text` at each sequence of whitespace.
std::vector<std::string> split_words(std::string_view text);

}  // namespace runnel::flume_import
