#include "tools/ev-expect/expectation.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"
#include "common/stream/line_splitter.hpp"

namespace runnel::ev_expect {
namespace {

using Target = RecordCondition::Target;

constexpr size_t max_evidence_count = 3;
constexpr size_t max_quoted_size = 200;
constexpr size_t max_compared_size = 1000;

std::string quote_prefix(std::string_view text) {
  const std::string_view prefix = take_fragment(text, max_quoted_size);
  return std::string(prefix) + (text.empty() ? "" : "…");
}

// Ignores the letter case.
size_t get_pair_index(std::string_view text, size_t offset) {
  return size_t{static_cast<uint8_t>(text[offset] | 0x20)} << 8 |
         static_cast<uint8_t>(text[offset + 1] | 0x20);
}

// Returns a value from 0 to below 1, which grows with the longest run of `pairs` in `text`.
double estimate_similarity(const std::bitset<65'536>& pairs, std::string_view text) {
  text = text.substr(0, max_compared_size);
  size_t run_size = 0;
  size_t max_run_size = 0;
  for (size_t offset = 0; offset + 1 < text.size(); ++offset) {
    run_size = pairs[get_pair_index(text, offset)] ? run_size + 1 : 0;
    max_run_size = std::max(max_run_size, run_size);
  }
  return static_cast<double>(max_run_size) / static_cast<double>(max_run_size + 10);
}

std::string describe_mismatch(const RecordCondition& condition,
                              std::optional<std::string_view> subject) {
  if (condition.get_target() == Target::body) return "the body does not match";
  if (condition.get_target() == Target::mark) return "it is not marked";
  return fmt::format("the {} '{}' is {}",
                     condition.get_target() == Target::header ? "header" : "field",
                     condition.get_name(), subject ? "'" + quote_prefix(*subject) + "'" : "absent");
}

}  // namespace

Expectation::Expectation(const ExpectationOptions& options, Regex::Options regex_options)
    : options_(options), max_count_(options.max_count) {
  if (options.kind == ExpectationOptions::Kind::never) {
    if (options.min_count || options.max_count)
      throw UsageError("{}: --never takes no --min, --max or --count", options.text);
    max_count_ = 0;
  }
  min_count_ = options.min_count.value_or(max_count_ == 0 ? 0 : 1);
  if (min_count_ > max_count_.value_or(UINT64_MAX))
    throw UsageError("{}: --min exceeds --max", options.text);
  if (min_count_ == 0 && !max_count_)
    throw UsageError("{}: --min 0 without --max can never fail", options.text);
  for (const auto& [target, text] : options.conditions) {
    const std::string& pattern =
        conditions_.emplace_back(target, text, regex_options).get_pattern();
    BytePairs& pairs = pattern_pairs_.emplace_back();
    for (size_t offset = 0; offset + 1 < pattern.size(); ++offset)
      pairs.set(get_pair_index(pattern, offset));
  }
}

void Expectation::add_record(const Record& record, bool is_in_order,
                             const LocationFunction& get_location) {
  if (has_reached_minimum() && !max_count_) return;
  const auto build_evidence = [&](std::string reason) {
    return Evidence{get_location(), std::move(reason), quote_prefix(record.get_body())};
  };
  std::string_view undecided_reason;
  for (RecordCondition& condition : conditions_) {
    const Regex::Result result = condition.match_record(record);
    if (result == Regex::Result::limit_exceeded) {
      undecided_reason = "a pattern exceeded the match limit";
    } else if (result == Regex::Result::no_match) {
      if (!max_count_ || !condition.may_miss_match(record))
        return add_near_miss(record, get_location);
      undecided_reason = "it is split, malformed or in another charset";
    }
  }
  if (!is_in_order) {
    if (!undecided_reason.empty() || ++early_count_ > max_evidence_count) return;
    Evidence evidence = build_evidence("it matches, but comes too early");
    evidence.score = static_cast<double>(conditions_.size());
    return add_nearest_record(std::move(evidence));
  }
  ++(undecided_reason.empty() ? count_ : undecided_count_);
  const bool is_excess = max_count_ && (!undecided_reason.empty() || count_ > *max_count_);
  if (is_excess && excess_records_.size() < max_evidence_count)
    excess_records_.push_back(build_evidence(std::string(undecided_reason)));
}

// A record is nearer if it meets more conditions, and then if it resembles the other patterns.
void Expectation::add_near_miss(const Record& record, const LocationFunction& get_location) {
  if (has_reached_minimum()) return;
  double score = 0;
  RecordCondition* unmet_condition = nullptr;
  for (size_t index = 0; index < conditions_.size(); ++index) {
    RecordCondition& condition = conditions_[index];
    if (condition.match_record(record) == Regex::Result::match) {
      score += 1;
      continue;
    }
    score +=
        estimate_similarity(pattern_pairs_[index], condition.find_subject(record).value_or("")) /
        static_cast<double>(conditions_.size());
    if (unmet_condition == nullptr) unmet_condition = &condition;
  }
  if (unmet_condition == nullptr ||
      (nearest_records_.size() == max_evidence_count && score <= nearest_records_.back().score))
    return;
  add_nearest_record({get_location(),
                      describe_mismatch(*unmet_condition, unmet_condition->find_subject(record)),
                      quote_prefix(record.get_body()), score});
}

void Expectation::add_nearest_record(Evidence evidence) {
  const auto position =
      std::ranges::upper_bound(nearest_records_, evidence.score, std::greater(), &Evidence::score);
  nearest_records_.insert(position, std::move(evidence));
  nearest_records_.resize(std::min(nearest_records_.size(), max_evidence_count));
}

void Expectation::log_absent_names() const {
  for (const RecordCondition& condition : conditions_) {
    if (condition.get_name().empty() || condition.get_pattern().empty() ||
        !condition.is_subject_always_absent())
      continue;
    log::warning("{}: no record that was tested has '{}'; check that name", options_.text,
                 condition.get_name());
  }
}

std::optional<std::string> Expectation::describe_failure() const {
  if (has_reached_minimum() && count_ + undecided_count_ <= max_count_.value_or(UINT64_MAX))
    return std::nullopt;
  const std::string bound = max_count_ == 0            ? "none"
                            : max_count_ == min_count_ ? fmt::format("exactly {}", min_count_)
                            : has_reached_minimum()    ? fmt::format("at most {}", *max_count_)
                                                       : fmt::format("at least {}", min_count_);
  std::string text = fmt::format("expected {}, found {}", bound, format_count(count_, "record"));
  if (early_count_ > 0) text += fmt::format(", and {} out of order", early_count_);
  if (undecided_count_ > 0)
    text += fmt::format(", and {} that cannot be searched", undecided_count_);
  return text;
}

}  // namespace runnel::ev_expect
