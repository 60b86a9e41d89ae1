#include "common/json/json_validator.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "common/base/text.hpp"

namespace runnel {
namespace {

// Returns whether `token` is a valid JSON number that may be out of range for simdjson.
bool is_huge_number(std::string_view token) {
  constexpr size_t safe_digits = 18;
  const std::string_view literal = token;
  consume_prefix(token, "-");
  const std::string_view integer = take_digits(token, SIZE_MAX);
  if (integer.empty() || (integer.size() > 1 && integer.starts_with('0'))) return false;
  if (consume_prefix(token, ".") && take_digits(token, SIZE_MAX).empty()) return false;
  if (!consume_prefix(token, "e") && !consume_prefix(token, "E")) {
    return token.empty() && integer.size() > safe_digits && !parse_integer<int64_t>(literal);
  }
  if (!consume_prefix(token, "+")) consume_prefix(token, "-");
  return !take_digits(token, SIZE_MAX).empty() && token.empty();
}

std::string_view describe_parse_error(simdjson::error_code error, std::string_view text) {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (!is_utf8(text)) return not_utf8_error;
  if (strip_bom(text) != text) return "not JSON: it begins with a byte order mark";
  text = trim_whitespace(text);
  if (text.empty()) return "not JSON: it is empty";
  if (!text.starts_with('{') && !text.starts_with('[')) return "not JSON: it is other text";
  if (error == simdjson::DEPTH_ERROR) return "the JSON is nested more than 1023 deep";
  if (error == simdjson::UNESCAPED_CHARS) return "not JSON: a string holds a raw control character";
  if (error == simdjson::UNCLOSED_STRING) return "not JSON: it ends inside a string";
  if (!text.ends_with(text.starts_with('{') ? '}' : ']'))
    return "not JSON: it is cut short, or text follows it";
  if (error == simdjson::STRING_ERROR) return "not JSON: a string holds a bad escape";
  if (error == simdjson::NUMBER_ERROR) return "not JSON: a bad number";
  return "not JSON: a comma, colon, quote, bracket or word is out of place";
}

}  // namespace

Result<simdjson::dom::element> JsonValidator::parse_document(std::string_view text) {
  Result<simdjson::dom::element> result;
  const auto try_parse = [&](std::string_view json) {
    return parser_.parse(json.empty() ? "" : json.data(), json.size()).get(result.value);
  };
  simdjson::error_code error = try_parse(text);
  // The error code for an integer overflow differs between simdjson releases.
  const bool may_be_number =
      error == simdjson::NUMBER_ERROR ||
      (error != simdjson::SUCCESS &&
       std::string_view(simdjson::error_message(error)).starts_with("BIGINT"));
  if (may_be_number) error = try_parse(clamp_huge_numbers(text));
  // Some releases also accept a byte order mark, which JSON does not allow.
  if (error != simdjson::SUCCESS || strip_bom(text).size() < text.size())
    result.error = describe_parse_error(error, text);
  return result;
}

std::string_view JsonValidator::clamp_huge_numbers(std::string_view text) {
  clamped_text_.clear();
  while (!text.empty()) {
    const size_t size = text.front() == '"'
                            ? measure_json_string(text)
                            : std::min(text.find_first_of("\"{}[],: \t\r\n"), text.size());
    const std::string_view token = text.substr(0, std::max<size_t>(size, 1));
    if (is_huge_number(token)) {
      const double number = std::strtod(std::string(token).c_str(), nullptr);
      clamped_text_ += std::isinf(number) ? "1e300" : fmt::format("{:.16e}", number);
    } else {
      clamped_text_ += token;
    }
    text.remove_prefix(token.size());
  }
  return clamped_text_;
}

}  // namespace runnel
