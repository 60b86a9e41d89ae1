#include "common/json/field_locator.hpp"

#include <span>

#include "common/json/body_parser.hpp"
#include "common/json/strings.hpp"

namespace runnel::json {
namespace {

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;
using Kind = FieldLocator::Kind;

FieldLocator::Value describe_error(error_code error) {
  const bool is_absent =
      error == simdjson::INCORRECT_TYPE || error == simdjson::INDEX_OUT_OF_BOUNDS;
  return {is_absent ? Kind::absent : Kind::not_json};
}

// Unescapes the key only if it equals `name` up to its first backslash.
bool has_key(ondemand::field& field, std::string_view name) {
  const char* const key = field.key().raw();
  size_t size = 0;
  while (size < name.size() && key[size] == name[size] && key[size] != '"' && key[size] != '\\')
    ++size;
  if (key[size] != '\\') return size == name.size() && key[size] == '"';
  std::string_view unescaped;
  return field.unescaped_key().get(unescaped) == simdjson::SUCCESS && unescaped == name;
}

[[gnu::always_inline]] inline FieldLocator::Value read_value(ondemand::value& value) {
  const std::string_view token = trim_whitespace(value.raw_json_token());
  if (std::string_view text;
      token.starts_with('"') && value.get_string().get(text) == simdjson::SUCCESS)
    return {Kind::string_or_number, text, token};
  if (token == "null") return {Kind::null};
  if (token == "true" || token == "false") return {Kind::other, token};
  if (token == "{" || token == "[") {
    std::string_view container;
    if (simdjson::to_json_string(value).get(container) != simdjson::SUCCESS) return {};
    return {Kind::other, trim_whitespace(container)};
  }
  return is_number_token(token) ? FieldLocator::Value{Kind::string_or_number, token, token}
                                : FieldLocator::Value();
}

// Replaces `value` with its item at the index that `segment` names.
error_code descend_into_item(ondemand::value& value, std::string_view segment) {
  const auto index = parse_integer<size_t>(segment);
  return index ? value.get_array().at(*index).get(value) : simdjson::INCORRECT_TYPE;
}

// Visits every key of each object on the path, so it finds repeated and escaped keys.
class ExhaustiveSearch {
 public:
  FieldLocator::Value follow_path(ondemand::value& value, std::span<const std::string> path) {
    if (path.empty()) return read_value(value);
    if (ondemand::object object; value.get_object().get(object) == simdjson::SUCCESS)
      return search_object(object, value, path);
    const error_code error = descend_into_item(value, path.front());
    return error == simdjson::SUCCESS ? follow_path(value, path.subspan(1)) : describe_error(error);
  }

  // `cursor` is any value of the document. Only the iterator that they all share is used.
  FieldLocator::Value search_object(ondemand::object& object, ondemand::value& cursor,
                                    std::span<const std::string> path) {
    FieldLocator::Value found{Kind::absent};
    for (auto result : object) {
      ondemand::field field;
      if (std::move(result).get(field) != simdjson::SUCCESS) {
        has_syntax_error_ = true;
        return found.kind == Kind::absent ? FieldLocator::Value() : found;
      }
      if (!has_key(field, path.front())) continue;
      found = follow_path(field.value(), path.subspan(1));
      if (found.kind == Kind::not_json || has_syntax_error_) return found;
    }
    // Another object follows the root, and may have a different value.
    if (cursor.current_depth() == 0 && cursor.current_location().error() == simdjson::SUCCESS)
      return {};
    return found;
  }

 private:
  bool has_syntax_error_ = false;  // simdjson's iterators must not be used after one
};

// Stops at the first match of each key if a scan of `document` shows that there is no other, which
// is much faster than parsing the rest. Every key of `path` must satisfy is_scannable_key().
FieldLocator::Value follow_path_with_scan(ondemand::value& value, std::span<const std::string> path,
                                          std::string_view document) {
  for (; !path.empty(); path = path.subspan(1)) {
    const std::string_view key = path.front();
    ondemand::object object;
    if (value.get_object().get(object) != simdjson::SUCCESS) {
      if (const error_code error = descend_into_item(value, key)) return describe_error(error);
      continue;
    }
    const error_code error = object.find_field(key).get(value);
    if (error != simdjson::SUCCESS && error != simdjson::NO_SUCH_FIELD)
      return describe_error(error);
    const char* const scan_begin =
        error == simdjson::SUCCESS ? value.raw_json_token().data() : document.data();
    if (may_contain_key({scan_begin, document.data() + document.size()}, key)) {
      if (object.reset().error() != simdjson::SUCCESS) return {};
      return ExhaustiveSearch().search_object(object, value, path);
    }
    if (error != simdjson::SUCCESS) return {Kind::absent};
  }
  return read_value(value);
}

}  // namespace

FieldLocator::FieldLocator(Path path)
    : path_(std::move(path)),
      is_path_scannable_(std::ranges::all_of(path_, is_scannable_key)),
      parser_(std::make_unique<BodyParser>()) {}
FieldLocator::~FieldLocator() = default;

std::string_view FieldLocator::get_document_text() const { return parser_->get_document_text(); }

FieldLocator::Value FieldLocator::find_value(std::string_view body) {
  Value result;
  parser_->parse_body(body, [&](ondemand::value root) {
    result = is_path_scannable_ ? follow_path_with_scan(root, path_, parser_->get_document_text())
                                : ExhaustiveSearch().follow_path(root, path_);
    return result.kind > Kind::absent;
  });
  result.has_masked_bytes = parser_->has_masked_bytes(result.text);
  return result;
}

}  // namespace runnel::json
