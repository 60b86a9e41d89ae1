// Parses Java's properties format, with tolerance for manually edited files: any Unicode space is
// whitespace, comments can be in any charset, and a value that is valid UTF-8 is decoded as UTF-8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel {

struct Property {
  int line;
  std::string key;        // in UTF-8
  std::string raw_value;  // with continuation lines joined and escapes not yet decoded
};

// Returns the properties in file order. Accepts any bytes.
std::vector<Property> parse_properties(std::string_view text);

struct UnescapedText {
  std::string text;                    // in UTF-8
  bool has_removed_backslash = false;  // one that preceded a character that needs no escape
};

// Decodes `raw_text` as ISO-8859-1 if it is not valid UTF-8.
UnescapedText unescape_property_text(std::string_view raw_text);

// Removes one Unicode space from the front of `text`. Returns false if there is none.
bool consume_whitespace(std::string_view& text);
std::string_view trim_trailing_whitespace(std::string_view text);

}  // namespace runnel
