#include "tools/ev-check/checker.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/json/json_validator.hpp"
#include "common/json/path.hpp"
#include "common/regex/regex.hpp"
#include "tools/ev-check/schema_files.hpp"

namespace runnel::ev_check {
namespace {

namespace dom = simdjson::dom;

std::optional<dom::element> resolve_path(dom::element value, const json::Path& path) {
  for (const std::string& segment : path) {
    if (const auto member = find_member(value, segment)) {
      value = *member;
      continue;
    }
    const auto index = parse_integer<size_t>(segment);
    if (!index || value.at(*index).get(value) != simdjson::SUCCESS) return std::nullopt;
  }
  return value;
}

}  // namespace

class Checker::Impl {
 public:
  explicit Impl(const CheckerOptions& options)
      : checks_utf8_(options.utf8),
        checks_json_(options.json || !options.required_paths.empty() || options.schema_path) {
    if (!checks_utf8_ && !checks_json_ && options.patterns.empty()) {
      throw UsageError(
          "no check is specified; use --json, --require, --avro-schema, --match or --utf8");
    }
    for (const std::string& pattern : options.patterns) {
      patterns_.push_back(
          {Regex(pattern), fmt::format("the body does not match '{}'", pattern),
           fmt::format("'{}' exceeded the PCRE2 match limit on this body", pattern)});
    }
    for (const std::string& path : options.required_paths) {
      required_fields_.push_back({json::parse_path("--require", path),
                                  fmt::format("field '{}' is missing", path),
                                  fmt::format("field '{}' is null", path)});
    }
    if (options.schema_path) schemas_.emplace(*options.schema_path);
  }

  std::string_view find_error(const Record& record) {
    const std::string_view body = record.get_body();
    if (checks_utf8_ && !is_utf8(body)) return not_utf8_error;
    for (Pattern& pattern : patterns_) {
      const Regex::Result result = pattern.regex.find_match(body);
      if (result != Regex::Result::match)
        return result == Regex::Result::no_match ? pattern.mismatch_error : pattern.limit_error;
    }
    if (!checks_json_) return {};
    const Result<dom::element> root = json_validator_.parse_document(body);
    if (!root) return root.error;
    for (const RequiredField& field : required_fields_) {
      const auto value = resolve_path(root.value, field.path);
      if (!value || value->is_null()) return value ? field.null_error : field.missing_error;
    }
    if (!schemas_) return {};
    const Result<AvroValidator*> validator =
        schemas_->find_validator(record, get_coarse_epoch_millis());
    return validator ? validator.value->find_error(root.value, body.size()) : validator.error;
  }

 private:
  struct Pattern {
    Regex regex;
    std::string mismatch_error;
    std::string limit_error;
  };
  struct RequiredField {
    json::Path path;
    std::string missing_error;
    std::string null_error;
  };

  bool checks_utf8_;
  bool checks_json_;
  std::vector<Pattern> patterns_;
  std::vector<RequiredField> required_fields_;
  std::optional<SchemaFiles> schemas_;
  JsonValidator json_validator_;
};

Checker::Checker(const CheckerOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Checker::~Checker() = default;

std::string_view Checker::find_error(const Record& record) { return impl_->find_error(record); }

}  // namespace runnel::ev_check
