// The fast path: parses the compact form that Runnel's tools write, and rejects any other input.
//
// One SIMD pass validates every string in the line and indexes the quotes. The text between strings
// is then compared with literals. The body is validated but not decoded. Assuming that the body
// ends two bytes before the line would be faster, but would misparse the `"error"` that jq appends
// after a body.
//
// GeneralParser gives the same result for every line that this parser accepts. A property test
// checks that.
#pragma once

#include <string_view>

#include "common/record/record.hpp"

namespace runnel {

class CompactParser {
 public:
  // On success, `record` has views into `line`. On failure, its contents are unspecified.
  static bool parse_record(std::string_view line, Record& record) {
    return line.starts_with(record_prefix) && parse_first_record(line, record) == line.size();
  }

  // Parses the first line of `text`, and finds its end in the same pass. Returns the size of that
  // line without the LF, or 0 on failure.
  static size_t parse_first_record(std::string_view text, Record& record);

  // Like parse_record(), for the same form with a space after each comma and colon, which Python's
  // json.dumps() writes.
  static bool parse_spaced_record(std::string_view line, Record& record);

 private:
  template <bool has_spaces>
  class Scanner;

  template <bool has_spaces>
  static size_t scan_first_record(std::string_view text, Record& record);
};

}  // namespace runnel
