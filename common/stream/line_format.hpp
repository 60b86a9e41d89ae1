// How an input encodes the end of a line. Input is split before it is converted to UTF-8, so in
// UTF-16 the delimiter is a code unit of two bytes, at an even offset.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace runnel {

struct LineFormat {
  enum class Encoding { bytes, utf16_le, utf16_be };

  char delimiter = '\n';
  Encoding encoding = Encoding::bytes;

  size_t get_unit_size() const { return encoding == Encoding::bytes ? 1 : 2; }

  // `bytes` is a whole number of code units.
  bool ends_with_character(std::string_view bytes, char character) const {
    if (encoding == Encoding::bytes) return bytes.ends_with(character);
    const std::array<char, 3> units{'\0', character, '\0'};
    return bytes.ends_with({&units.at(encoding == Encoding::utf16_le ? 1 : 0), 2});
  }
  // Returns the offset of the first delimiter at or after `offset`, or npos.
  size_t find_delimiter(std::string_view bytes, size_t offset) const {
    return encoding == Encoding::bytes ? bytes.find(delimiter, offset)
                                       : find_utf16_delimiter(bytes, offset);
  }
  std::string_view remove_bom(std::string_view bytes) const;

  // Returns the format of an input that starts with `prefix`: a BOM overrides the byte order.
  LineFormat adapt_to_input(std::string_view prefix) const;
  // Returns why that input cannot be read in this encoding, with the flag that reads it.
  std::optional<std::string_view> find_encoding_error(std::string_view prefix) const;
  // Returns advice if `text` has no delimiter, but has lines that end in another one.
  std::optional<std::string_view> find_delimiter_error(std::string_view text) const;

 private:
  size_t find_utf16_delimiter(std::string_view bytes, size_t offset) const;
};

}  // namespace runnel
