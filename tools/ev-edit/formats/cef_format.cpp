// ArcSight's Common Event Format: seven fields that end in '|', and then key=value pairs whose
// values may have spaces.
#include <array>

#include "common/base/escapes.hpp"
#include "tools/ev-edit/formats/text_format.hpp"

namespace runnel::ev_edit {
namespace {

constexpr auto cef_header_keys = std::to_array<std::string_view>(
    {"version", "vendor", "product", "product_version", "event_class", "name", "severity"});

// The keys to which the standard gives a numeric type, sorted.
constexpr auto cef_number_keys = std::to_array<std::string_view>({"cfp1",
                                                                  "cfp2",
                                                                  "cfp3",
                                                                  "cfp4",
                                                                  "cn1",
                                                                  "cn2",
                                                                  "cn3",
                                                                  "cnt",
                                                                  "destinationTranslatedPort",
                                                                  "deviceDirection",
                                                                  "dlat",
                                                                  "dlong",
                                                                  "dpid",
                                                                  "dpt",
                                                                  "dvcpid",
                                                                  "fsize",
                                                                  "in",
                                                                  "oldFileSize",
                                                                  "out",
                                                                  "slat",
                                                                  "slong",
                                                                  "sourceTranslatedPort",
                                                                  "spid",
                                                                  "spt",
                                                                  "type"});
static_assert(std::ranges::is_sorted(cef_number_keys));

DecodedEscape decode_cef_escape(std::string_view text) {
  const size_t index =
      text.size() < 2 ? std::string_view::npos : std::string_view("\\|=nr").find(text[1]);
  return index == std::string_view::npos ? DecodedEscape()
                                         : DecodedEscape{2, 1, {"\\|=\n\r"[index]}};
}

// Returns text.size() if there is no `delimiter` without a backslash.
size_t find_unescaped(std::string_view text, char delimiter, size_t offset = 0) {
  while (offset < text.size() && text[offset] != delimiter) offset += text[offset] == '\\' ? 2 : 1;
  return std::min(offset, text.size());
}

// Returns the offset of the first key after a space, or text.size(). Many devices do not escape the
// '=' in a URL, which has no key before it.
size_t find_next_key(std::string_view text) {
  const auto is_key_byte = [](char c) {
    return is_letter(c) || is_digit(c) ||
           std::string_view("_.-[]").find(c) != std::string_view::npos;
  };
  for (size_t equals = find_unescaped(text, '='); equals < text.size();
       equals = find_unescaped(text, '=', equals + 1)) {
    size_t begin = equals;
    while (begin > 0 && is_key_byte(text[begin - 1])) --begin;
    if (begin < equals && begin > 0 && text[begin - 1] == ' ') return begin;
  }
  return text.size();
}

class CefFormat : public TextFormat {
 public:
  std::string_view parse_line(std::string_view line, ObjectWriter& object) override {
    constexpr std::string_view signature = "CEF:";
    const size_t begin = line.find(signature);
    if (begin == std::string_view::npos) return "not CEF: it has no 'CEF:'";
    if (begin > 0) object.add_string("prefix", trim_whitespace(line.substr(0, begin)));
    line.remove_prefix(begin + signature.size());
    for (const std::string_view key : cef_header_keys) {
      const size_t end = find_unescaped(line, '|');
      if (end == line.size() && key != cef_header_keys.back())
        return "not CEF: it has fewer than 7 fields";
      const std::string_view text = decode_text(line.substr(0, end));
      key == "version" || key == "severity"
          ? object.add_number_or_string(key, trim_whitespace(text))
          : object.add_string(key, text);
      line.remove_prefix(std::min(end + 1, line.size()));
    }
    ObjectWriter extension(object.add_key("extension"));
    const std::string_view error = parse_extension(trim_whitespace(line), extension);
    extension.finish_object();
    return error;
  }

 private:
  std::string_view decode_text(std::string_view text) {
    return decode_escapes(text, '\\', decode_cef_escape, decoded_);
  }

  std::string_view parse_extension(std::string_view text, ObjectWriter& extension) {
    while (!text.empty()) {
      const std::string_view key =
          take_prefix_while(text, SIZE_MAX, [](char c) { return c != '=' && c != ' '; });
      if (key.empty() || !consume_prefix(text, "="))
        return "not CEF: its extension does not start with key=value";
      const size_t end = find_next_key(text);
      const std::string_view value =
          decode_text(text.substr(0, end == text.size() ? end : end - 1));
      std::ranges::binary_search(cef_number_keys, key) ? extension.add_number_or_string(key, value)
                                                       : extension.add_string(key, value);
      text.remove_prefix(end);
    }
    return {};
  }

  Buffer decoded_;
};

}  // namespace

std::unique_ptr<TextFormat> make_cef_format() { return std::make_unique<CefFormat>(); }

}  // namespace runnel::ev_edit
