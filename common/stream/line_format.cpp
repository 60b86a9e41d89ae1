#include "common/stream/line_format.hpp"

#include "common/base/text.hpp"

namespace runnel {
namespace {

using Encoding = LineFormat::Encoding;

std::optional<Encoding> detect_utf16_bom(std::string_view prefix) {
  if (prefix.starts_with("\xFF\xFE")) return Encoding::utf16_le;
  if (prefix.starts_with("\xFE\xFF")) return Encoding::utf16_be;
  return std::nullopt;
}

// Returns whether `prefix` starts with eight printable ASCII characters in `encoding`.
bool starts_with_utf16_text(std::string_view prefix, Encoding encoding) {
  constexpr size_t sample_size = 16;
  if (prefix.size() < sample_size) return false;
  for (size_t index = 0; index < sample_size; ++index) {
    const bool is_low_byte = (index % 2 == 0) == (encoding == Encoding::utf16_le);
    if (is_low_byte ? !is_ascii(prefix[index]) || prefix[index] < ' ' : prefix[index] != '\0')
      return false;
  }
  return true;
}

}  // namespace

size_t LineFormat::find_utf16_delimiter(std::string_view bytes, size_t offset) const {
  for (size_t index = offset - offset % 2;
       (index = bytes.find(delimiter, index)) != std::string_view::npos;) {
    const size_t unit_offset = index - index % 2;
    if (ends_with_character(bytes.substr(unit_offset, 2), delimiter)) return unit_offset;
    index = unit_offset + 2;
  }
  return std::string_view::npos;
}

std::string_view LineFormat::remove_bom(std::string_view bytes) const {
  if (encoding == Encoding::bytes) return strip_bom(bytes);
  return bytes.substr(detect_utf16_bom(bytes) ? 2 : 0);
}

LineFormat LineFormat::adapt_to_input(std::string_view prefix) const {
  if (encoding == Encoding::bytes) return *this;
  if (starts_with_utf16_text(prefix, Encoding::utf16_le)) return {delimiter, Encoding::utf16_le};
  if (starts_with_utf16_text(prefix, Encoding::utf16_be)) return {delimiter, Encoding::utf16_be};
  return {delimiter, detect_utf16_bom(prefix).value_or(encoding)};
}

std::optional<std::string_view> LineFormat::find_encoding_error(std::string_view prefix) const {
  using namespace std::string_view_literals;
  if (prefix.starts_with("\xFF\xFE\0\0"sv) || prefix.starts_with("\0\0\xFE\xFF"sv))
    return "it is in UTF-32; convert it with iconv -f UTF-32 -t UTF-8";
  const bool is_utf16 = detect_utf16_bom(prefix) ||
                        (delimiter != '\0' && (starts_with_utf16_text(prefix, Encoding::utf16_le) ||
                                               starts_with_utf16_text(prefix, Encoding::utf16_be)));
  if (encoding == Encoding::bytes) {
    if (is_utf16) return "it is in UTF-16; give --charset UTF-16";
  } else if (!is_utf16 && prefix.find('\0') == std::string_view::npos &&
             prefix.find(delimiter) != std::string_view::npos && is_utf8(prefix)) {
    return "it is not in UTF-16; omit --charset";
  }
  return std::nullopt;
}

std::optional<std::string_view> LineFormat::find_delimiter_error(std::string_view text) const {
  if (encoding != Encoding::bytes || text.find(delimiter) != std::string_view::npos)
    return std::nullopt;
  const auto separates_text = [&](char separator) {
    const size_t index = text.find(separator, text.find_first_not_of(separator));
    return text.find_first_not_of(separator, index) != std::string_view::npos;
  };
  if (delimiter != '\n') {
    if (separates_text('\n')) return "the input's lines end in LF; omit --delimiter";
  } else if (separates_text('\r')) {
    return "the input's lines end in CR alone; give --delimiter cr";
  } else if (separates_text('\0') && is_utf8(text)) {
    return "the input's lines end in NUL; give --delimiter nul";
  }
  return std::nullopt;
}

}  // namespace runnel
