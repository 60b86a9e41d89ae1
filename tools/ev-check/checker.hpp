// Runs the checks that the command line specifies on one body.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/record/record.hpp"

namespace runnel::ev_check {

struct CheckerOptions {
  bool utf8 = false;
  std::vector<std::string> patterns;
  bool json = false;
  std::vector<std::string> required_paths;
  std::optional<std::string> schema_path;
};

class Checker {
 public:
  // Throws UsageError, or FatalError if the schema cannot be loaded.
  explicit Checker(const CheckerOptions& options);
  ~Checker();

  // Returns the error of the first check that fails, or an empty string. The result never quotes
  // the record, and is valid until the next call.
  std::string_view find_error(const Record& record);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel::ev_check
