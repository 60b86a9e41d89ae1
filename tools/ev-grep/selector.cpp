#include "tools/ev-grep/selector.hpp"

#include "common/base/error.hpp"

namespace runnel::ev_grep {

Selector::Selector(const SelectorOptions& options) : is_inverted_(options.is_inverted) {
  using enum RecordCondition::Target;
  if (options.mark_pattern || options.requires_mark)
    conditions_.emplace_back(mark, options.mark_pattern.value_or(""), options.regex);
  for (const std::string& text : options.header_patterns)
    conditions_.emplace_back(header, text, options.regex);
  if (options.body_pattern) conditions_.emplace_back(body, *options.body_pattern, options.regex);
  if (conditions_.empty())
    throw UsageError("no condition is given; use a pattern, -H, --errors or --error");
}

// Returns why a `condition` that does not match `record` may still match its event, if -v is to
// remove that event. Returns an empty string otherwise.
std::string_view Selector::find_unknown_reason(const RecordCondition& condition,
                                               const Record& record) const {
  if (!is_inverted_ || !condition.may_miss_match(record)) return {};
  return condition.get_target() == RecordCondition::Target::header
             ? "-v cannot match the headers of a line that is not a record"
             : "-v cannot match a body that is split, unparsed or in another charset";
}

bool Selector::should_keep(Record& record, WithheldRecords& withheld) {
  std::string_view unknown_reason;
  for (RecordCondition& condition : conditions_) {
    const Regex::Result result = condition.match_record(record);
    if (result == Regex::Result::match) continue;
    unknown_reason = result == Regex::Result::limit_exceeded
                         ? "the pattern exceeded the PCRE2 match limit on this record"
                         : find_unknown_reason(condition, record);
    if (unknown_reason.empty()) return is_inverted_;
  }
  if (unknown_reason.empty()) return !is_inverted_;
  withheld.store_record(record, unknown_reason);
  return false;
}

}  // namespace runnel::ev_grep
