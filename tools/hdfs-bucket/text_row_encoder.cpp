#include "tools/hdfs-bucket/text_row_encoder.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/json/json_validator.hpp"

namespace runnel::hdfs_bucket {
namespace {

// A log in a legacy charset is not UTF-8, but it is mostly ASCII, and has no control characters
// other than white space and the ESC of colour codes.
bool is_binary_data(std::string_view body) {
  const auto is_control = [](char c) {
    return is_ascii(c) && c < ' ' && (c < '\t' || c > '\r') && c != '\x1b';
  };
  if (std::ranges::any_of(body, is_control)) return true;
  if (is_utf8(body)) return false;
  return body.find('\xff') != std::string_view::npos ||
         std::ranges::count_if(body, is_ascii) * 3 < std::ssize(body) * 2;
}

bool has_json_brackets(std::string_view text) {
  return (text.starts_with('{') && text.ends_with('}')) ||
         (text.starts_with('[') && text.ends_with(']'));
}

}  // namespace

TextRowEncoder::TextRowEncoder() : json_validator_(std::make_unique<JsonValidator>()) {}
TextRowEncoder::~TextRowEncoder() = default;

std::optional<std::string_view> TextRowEncoder::encode_multiline_body(std::string_view body) {
  const std::string_view json = trim_whitespace(strip_bom(body));
  if (has_json_brackets(json) && json_validator_->parse_document(json)) {
    // Minifying removes only the white space between tokens, so numbers and escapes keep their
    // text.
    minified_json_.resize(json.size() + simdjson::SIMDJSON_PADDING);
    size_t size = 0;
    if (simdjson::minify(json.data(), json.size(), minified_json_.data(), size) ==
        simdjson::SUCCESS)
      return std::string_view(minified_json_.data(), size);
  }
  return is_binary_data(body) ? std::nullopt : std::optional(body);
}

}  // namespace runnel::hdfs_bucket
