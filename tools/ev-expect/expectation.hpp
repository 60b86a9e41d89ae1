// One expectation: the number of records that meet all its conditions is within bounds. It keeps a
// few records as evidence for a failure, so its memory does not grow with the input.
//
// A record that cannot be decided fails an upper bound, and does not count towards a lower one.
#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/selection/record_condition.hpp"

namespace runnel::ev_expect {

struct ExpectationOptions {
  enum class Kind { expect, then, never };

  Kind kind = Kind::expect;
  std::vector<std::pair<RecordCondition::Target, std::string>> conditions;
  std::optional<uint64_t> min_count;
  std::optional<uint64_t> max_count;
  std::string text;  // its flags, as the user would type them
};

struct Evidence {
  std::string location;  // such as "line 7 of stdin"
  std::string reason;
  std::string body;  // a prefix
  double score = 0;
};

class Expectation {
 public:
  using LocationFunction = std::function<std::string()>;

  // Throws UsageError if a pattern or the bounds are invalid.
  Expectation(const ExpectationOptions& options, Regex::Options regex_options);

  const ExpectationOptions& get_options() const { return options_; }
  bool has_upper_bound() const { return max_count_.has_value(); }
  bool has_reached_minimum() const { return count_ >= min_count_; }

  // `is_in_order` is false while an expectation that must precede this one is unmet.
  void add_record(const Record& record, bool is_in_order, const LocationFunction& get_location);

  // Warns about a header or field name that no record has: a wrong name would make a maximum pass.
  void log_absent_names() const;
  // Returns why the expectation is not met by the records so far, or nullopt if it is.
  std::optional<std::string> describe_failure() const;
  // Returns the records that exceed the maximum, or else those that came nearest to matching.
  const std::vector<Evidence>& get_evidence() const {
    return has_reached_minimum() ? excess_records_ : nearest_records_;
  }

 private:
  // The pairs of adjacent bytes in a pattern, by which a text's similarity to it is estimated.
  using BytePairs = std::bitset<65'536>;

  void add_near_miss(const Record& record, const LocationFunction& get_location);
  void add_nearest_record(Evidence evidence);

  ExpectationOptions options_;
  std::vector<RecordCondition> conditions_;
  std::vector<BytePairs> pattern_pairs_;  // for each condition
  uint64_t min_count_;
  std::optional<uint64_t> max_count_;
  uint64_t count_ = 0;
  uint64_t early_count_ = 0;
  uint64_t undecided_count_ = 0;
  std::vector<Evidence> nearest_records_;  // the nearest first
  std::vector<Evidence> excess_records_;
};

}  // namespace runnel::ev_expect
