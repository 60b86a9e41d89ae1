// Decides which records to keep. A record that may be one of those to remove is never kept: if
// the result is unknown, the record is withheld.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/selection/record_condition.hpp"
#include "common/stream/withheld_records.hpp"

namespace runnel::ev_grep {

struct SelectorOptions {
  std::optional<std::string> body_pattern;
  std::vector<std::string> header_patterns;  // NAME=RE
  std::optional<std::string> mark_pattern;
  bool requires_mark = false;
  bool is_inverted = false;
  Regex::Options regex{};
};

class Selector {
 public:
  // Throws UsageError if `options` has no condition, or an invalid one.
  explicit Selector(const SelectorOptions& options);

  // `withheld` gets a record whose result is unknown.
  bool should_keep(Record& record, WithheldRecords& withheld);

 private:
  std::string_view find_unknown_reason(const RecordCondition& condition,
                                       const Record& record) const;

  std::vector<RecordCondition> conditions_;  // in order of increasing cost
  bool is_inverted_;
};

}  // namespace runnel::ev_grep
