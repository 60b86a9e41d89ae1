// The text format of the delivery state that tools store: a version line, lines of space-separated
// words, and a last line "end". A file that is truncated or has another version is rejected.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace runnel {

class StateLine {
 public:
  // `line_number` starts at 1. It and `file_name` are for error messages.
  StateLine(std::string_view text, std::string_view file_name, size_t line_number)
      : text_(text), remaining_(text), file_name_(file_name), line_number_(line_number) {}

  // Both consume the next word. read_number() throws FatalError if it is not a number.
  std::string_view read_word();
  uint64_t read_number(int base = 10);
  // Consumes the remainder of the line, and reverses escape_state_text().
  std::string read_escaped_text();

  // Throws a FatalError that names the file, the line number, `expected` and the line's text.
  [[noreturn]] void throw_parse_error(std::string_view expected = "a valid entry") const;

 private:
  std::string_view text_;
  std::string_view remaining_;
  std::string_view file_name_;
  size_t line_number_;
};

// Returns the lines between `version_line` and "end". They point into `contents` and `file_name`.
// Throws FatalError if either of those two lines is missing.
std::vector<StateLine> parse_state_file(std::string_view contents, std::string_view version_line,
                                        std::string_view file_name);

// Each line in `lines` must end in LF.
std::string serialize_state_file(std::string_view version_line, std::string_view lines);

// Escapes LF and backslash, so that arbitrary bytes, such as a path, can be the end of a line.
std::string escape_state_text(std::string_view bytes);

}  // namespace runnel
