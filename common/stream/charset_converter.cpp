#include "common/stream/charset_converter.hpp"

#include <cstdint>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel {
namespace {

// UCS-2 and "Unicode" are what Windows programs call UTF-16.
LineFormat::Encoding parse_encoding(const std::string& charset) {
  std::string normalized_name = to_lower_case(charset);
  std::erase_if(normalized_name, [](char c) { return c == '-' || c == '_'; });
  std::string_view name = normalized_name;
  if (consume_prefix(name, "utf16") || consume_prefix(name, "ucs2") ||
      consume_prefix(name, "unicode")) {
    if (name.empty() || name == "le" || name == "little") return LineFormat::Encoding::utf16_le;
    if (name == "be" || name == "big") return LineFormat::Encoding::utf16_be;
  }
  return LineFormat::Encoding::bytes;
}

}  // namespace

CharsetConverter::CharsetConverter(const std::string& name, bool allows_utf16)
    : invalid_line_reason_("the line is not valid " + name) {
  if (name.empty()) return;
  if (allows_utf16) set_encoding(parse_encoding(name));
  if (converter_) return;
  open_converter(name);
  if (run_iconv("\n") != "\n") {
    throw UsageError(
        "--charset: {0} does not encode line endings as ASCII does; convert the input with "
        "`iconv -f {0} -t UTF-8` instead",
        name);
  }
  // In Shift JIS and Johab, Java and browsers keep these two bytes, on which JSON and paths depend.
  for (const char byte : {'\\', '~'}) {
    const std::string_view text = run_iconv({&byte, 1}).value_or("");
    if (text == "¥" || text == "₩" || text == "‾") ascii_substitutes_.emplace_back(text, byte);
  }
}

void CharsetConverter::open_converter(const std::string& name) {
  iconv_t converter = ::iconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw UsageError("--charset: unknown charset '{}'; `iconv -l` lists them", name);
  }
  converter_.reset(converter);
}

void CharsetConverter::set_encoding(LineFormat::Encoding encoding) {
  if (std::exchange(encoding_, encoding) == encoding) return;
  open_converter(encoding == LineFormat::Encoding::utf16_le ? "UTF-16LE" : "UTF-16BE");
}

std::optional<std::string_view> CharsetConverter::run_iconv(std::string_view line) {
  char* input = const_cast<char*>(line.data());  // iconv does not modify it
  size_t input_remaining = line.size();
  size_t output_remaining = 4 * line.size() + 16;
  char* const begin = converted_.reserve_bytes(output_remaining);
  char* output = begin;
  const size_t result =
      ::iconv(converter_.get(), &input, &input_remaining, &output, &output_remaining);
  // Flushes pending output and resets the shift state.
  ::iconv(converter_.get(), nullptr, nullptr, &output, &output_remaining);
  if (result == SIZE_MAX) return std::nullopt;
  return std::string_view(begin, output);
}

TextResult CharsetConverter::convert_line(std::string_view line) {
  const std::optional<std::string_view> converted_text = run_iconv(line);
  if (!converted_text) return {line, invalid_line_reason_};
  std::string_view text = *converted_text;
  for (const auto& [substitute, byte] : ascii_substitutes_) {
    char* const begin = converted_.reserve_bytes(0);  // `text` starts here, and only shrinks
    char* end = begin;
    while (!text.empty()) {
      const bool is_substitute = text.starts_with(substitute);
      *end++ = is_substitute ? byte : text.front();
      text.remove_prefix(is_substitute ? substitute.size() : 1);
    }
    text = {begin, end};
  }
  return {text};
}

void CharsetConverter::convert_body(Record& record) {
  const auto [text, error] = convert_line(record.get_body());
  record.set_body(text);
  if (!error.empty()) mark_record(record, error);
}

}  // namespace runnel
