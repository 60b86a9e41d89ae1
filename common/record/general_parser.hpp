// The slow path: parses a record in any valid JSON encoding, with simdjson.
//
// A line with an unknown key is not a record. If such keys were ignored, a JSON log line that
// happens to have a "body" would lose its other fields.
#pragma once

#include <memory>
#include <string_view>

#include "common/record/record.hpp"

namespace runnel {

class GeneralParser {
 public:
  GeneralParser();
  ~GeneralParser();

  // Returns the reason why `line` is not a record, or an empty string on success. The views in
  // `record` are valid until the next call.
  std::string_view parse_record(std::string_view line, Record& record);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel
