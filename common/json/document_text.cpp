#include "common/json/document_text.hpp"

#include <array>

#include "common/json/body_parser.hpp"
#include "common/json/json_validator.hpp"

namespace runnel::json {
namespace {

constexpr std::array<bool, 256> make_byte_set(std::string_view bytes) {
  std::array<bool, 256> is_member{};
  for (const char byte : bytes) is_member[static_cast<uint8_t>(byte)] = true;
  return is_member;
}

constexpr auto separator_bytes = make_byte_set(" \t\r\n,:");
constexpr auto structure_bytes = make_byte_set("\"{}[]");
constexpr auto scalar_end_bytes = make_byte_set(" \t\r\n,]}");

std::string_view take_value(std::string_view& remaining) {
  const std::string_view value = remaining.substr(0, measure_value(remaining));
  remaining.remove_prefix(value.size());
  return value;
}

void skip_separators(std::string_view& remaining) {
  take_prefix_while(remaining, SIZE_MAX, [](uint8_t byte) { return separator_bytes[byte]; });
}

}  // namespace

size_t measure_value(std::string_view json) {
  if (json.front() == '"') return measure_json_string(json);
  if (json.front() != '{' && json.front() != '[')
    return take_prefix_while(json, SIZE_MAX, [](uint8_t byte) { return !scalar_end_bytes[byte]; })
        .size();
  size_t depth = 0;
  for (size_t offset = 0;; ++offset) {
    while (!structure_bytes[static_cast<uint8_t>(json[offset])]) ++offset;
    const char byte = json[offset];
    if (byte == '"') {
      offset += measure_json_string(json.substr(offset)) - 1;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if (--depth == 0) {
      return offset + 1;
    }
  }
}

std::string_view find_document(std::string_view text) {
  const std::string_view json = trim_whitespace(strip_text_prefix(strip_bom(text)));
  if (has_matching_brackets(json)) return json;
  // An edit may have left an empty object after the prefix.
  const std::string_view tail = json.substr(std::min(json.rfind('{'), json.size()));
  return !tail.empty() && trim_whitespace(tail.substr(1)) == "}" ? tail : std::string_view();
}

ChildReader::ChildReader(std::string_view value) : is_object_(value.starts_with('{')) {
  if (is_object_ || value.starts_with('[')) remaining_ = value.substr(1, value.size() - 2);
}

[[gnu::flatten]] std::optional<Child> ChildReader::read_child() {
  skip_separators(remaining_);
  if (remaining_.empty()) return std::nullopt;
  std::string_view key;
  if (is_object_) {
    key = take_value(remaining_);
    skip_separators(remaining_);
  }
  return Child{key, take_value(remaining_), index_++};
}

DocumentText::DocumentText() : validator_(std::make_unique<JsonValidator>()) {}
DocumentText::~DocumentText() = default;

void DocumentText::load_valid_text(std::string_view text) {
  text_ = text;
  root_ = find_document(text);
  result_.clear();
  copied_end_ = nullptr;
}

std::string_view DocumentText::load_text(std::string_view text) {
  load_valid_text(text);
  if (!root_.empty()) return validate_value(root_);
  const std::string_view error = validate_value(strip_text_prefix(strip_bom(text)));
  return error.empty() ? "not a JSON object or array" : error;
}

std::string_view DocumentText::validate_value(std::string_view json) {
  return validator_->parse_document(json).error;
}

std::string_view DocumentText::decode_value(std::string_view value) {
  if (!value.starts_with('"')) return value;
  if (std::ranges::find(value, '\\') == value.end()) return value.substr(1, value.size() - 2);
  return validator_->parse_document(value).value.get_string().value_unsafe();
}

bool DocumentText::is_selected(const Child& child, const std::string& segment) {
  if (segment == wildcard_segment) return true;
  if (child.key.empty()) return parse_integer<size_t>(segment) == child.index;
  // An escape only lengthens a key, and differs from the text at its first byte.
  if (child.key.size() < segment.size() + 2) return false;
  if (!segment.empty() && child.key[1] != segment.front() && child.key[1] != '\\') return false;
  return decode_value(child.key) == segment;
}

void DocumentText::collect_values(std::string_view value, PathView path) {
  if (path.empty()) return values_.push_back(value);
  for (ChildReader reader(value); const auto child = reader.read_child();) {
    if (is_selected(*child, path.front())) collect_values(child->value, path.subspan(1));
  }
}

const std::vector<std::string_view>& DocumentText::find_values(PathView path) {
  values_.clear();
  collect_values(root_, path);
  return values_;
}

bool DocumentText::collect_parents(std::string_view value, PathView path) {
  const auto is_key = [](const std::string& segment) {
    return segment != wildcard_segment && !parse_integer<size_t>(segment);
  };
  if (value.starts_with('"')) {
    const std::string_view text = decode_value(value);
    return find_document(text).empty() ||
           (is_key(path.back()) && text.find(path.back()) == std::string_view::npos);
  }
  const bool skips_array = value.starts_with('[') && is_key(path.front());
  if (path.size() == 1 && !skips_array) {
    values_.push_back(value);
    return true;
  }
  for (ChildReader reader(value); const auto child = reader.read_child();) {
    if ((skips_array || is_selected(*child, path.front())) &&
        !collect_parents(child->value, path.subspan(skips_array ? 0 : 1)))
      return false;
  }
  return true;
}

bool DocumentText::is_key_before_root(std::string_view key) const {
  const std::string_view prefix(text_.begin(), root_.begin());
  for (size_t offset = prefix.find(key); offset < prefix.size();
       offset = prefix.find(key, offset + 1)) {
    if (prefix.substr(offset + key.size(), 1).find_first_of("=:\"'") == 0) return true;
  }
  return false;
}

const std::vector<std::string_view>* DocumentText::find_parents(PathView path) {
  values_.clear();
  return !is_key_before_root(path.back()) && collect_parents(root_, path) ? &values_ : nullptr;
}

Buffer& DocumentText::replace_range(std::string_view range) {
  result_.append_bytes({copied_end_ != nullptr ? copied_end_ : text_.begin(), range.begin()});
  copied_end_ = range.end();
  return result_;
}

std::optional<std::string_view> DocumentText::finish_text() {
  if (copied_end_ == nullptr) return std::nullopt;
  return replace_range(text_.substr(text_.size())).get_view();
}

}  // namespace runnel::json
