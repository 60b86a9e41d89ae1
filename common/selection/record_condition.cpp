#include "common/selection/record_condition.hpp"

#include "common/base/error.hpp"
#include "common/stream/withheld_records.hpp"

namespace runnel {
namespace {

using Target = RecordCondition::Target;

std::string parse_condition_name(Target target, std::string_view text) {
  if (target == Target::mark || target == Target::body) return {};
  const size_t equals = text.find('=');
  if (equals != 0 && equals != std::string_view::npos) return std::string(text.substr(0, equals));
  if (target == Target::header) {
    throw UsageError("-H: '{}' is not NAME=RE; use NAME= to require only that the header exists",
                     text);
  }
  throw UsageError("--json: '{}' is not PATH=RE; use PATH= to require only that the field exists",
                   text);
}

}  // namespace

RecordCondition::RecordCondition(Target target, std::string_view text, Regex::Options options)
    : target_(target),
      name_(parse_condition_name(target, text)),
      pattern_(text.substr(name_.empty() ? 0 : name_.size() + 1)),
      regex_(pattern_, options) {
  if (target == Target::json_field)
    locator_ = std::make_unique<json::FieldLocator>(json::parse_path("--json", name_));
}

std::optional<std::string_view> RecordCondition::find_subject(const Record& record) {
  if (target_ == Target::body) return record.get_body();
  if (target_ == Target::header) return record.find_header(name_);
  if (target_ == Target::mark)
    return record.is_marked() ? std::optional(record.get_error()) : std::nullopt;
  using Kind = json::FieldLocator::Kind;
  const json::FieldLocator::Value value = locator_->find_value(record.get_body());
  has_invalid_json_ = value.kind == Kind::not_json && record.get_body().starts_with("{\"");
  if (value.kind == Kind::null) return "null";
  return value.kind > Kind::absent ? std::optional(value.text) : std::nullopt;
}

bool RecordCondition::may_miss_match(const Record& record) const {
  if (has_invalid_json_) return true;
  if (!record.is_marked() || target_ == Target::mark) return false;
  return target_ == Target::header ? has_unparsed_body(record) : has_unsearchable_body(record);
}

}  // namespace runnel
