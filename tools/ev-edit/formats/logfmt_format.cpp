// logfmt: key=value pairs between spaces, in which a value with a space is a quoted string.
#include "common/base/escapes.hpp"
#include "tools/ev-edit/formats/text_format.hpp"

namespace runnel::ev_edit {
namespace {

bool is_word_byte(char byte) { return static_cast<uint8_t>(byte) > ' '; }

class LogfmtFormat : public TextFormat {
 public:
  std::string_view parse_line(std::string_view line, ObjectWriter& object) override {
    bool has_value = false;
    for (;;) {
      take_prefix_while(line, SIZE_MAX, std::not_fn(is_word_byte));
      if (line.empty()) return has_value ? "" : "not logfmt: it has no key=value";
      const std::string_view key = take_prefix_while(
          line, SIZE_MAX, [](char c) { return is_word_byte(c) && c != '=' && c != '"'; });
      if (key.empty() || line.starts_with('"')) return "not logfmt: a key is empty or has a quote";
      if (!consume_prefix(line, "=")) {
        object.add_json(key, "true");
        continue;
      }
      has_value = true;
      if (!line.starts_with('"')) {
        add_unquoted_value(key, take_prefix_while(line, SIZE_MAX, is_word_byte), object);
      } else if (!take_quoted_value(key, line, object)) {
        return "not logfmt: a quoted value is not closed, or text follows it";
      }
    }
  }

 private:
  static void add_unquoted_value(std::string_view key, std::string_view text,
                                 ObjectWriter& object) {
    if (text == "true" || text == "false" || text == "null") return object.add_json(key, text);
    object.add_number_or_string(key, text);
  }

  bool take_quoted_value(std::string_view key, std::string_view& line, ObjectWriter& object) {
    size_t end = 1;
    while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
    if (end >= line.size()) return false;
    const std::string_view text = line.substr(1, end - 1);
    object.add_decoded_string(key, decode_escapes(text, '\\', decode_backslash_escape, decoded_),
                              text);
    line.remove_prefix(end + 1);
    return line.empty() || !is_word_byte(line.front());
  }

  Buffer decoded_;
};

}  // namespace

std::unique_ptr<TextFormat> make_logfmt_format() { return std::make_unique<LogfmtFormat>(); }

}  // namespace runnel::ev_edit
