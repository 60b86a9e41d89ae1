#include "tools/ts-extract/escape_sequences.hpp"

#include "common/base/text.hpp"

namespace runnel::ts_extract {

[[gnu::noinline]] void strip_escape_sequences(std::string_view text, std::string& output) {
  const auto skip_bytes = [&](char first, char last, size_t max_size) {
    take_prefix_while(text, max_size, [&](char c) { return c >= first && c <= last; });
  };
  output.clear();
  for (size_t offset = text.find(escape_byte); offset != std::string_view::npos;
       offset = text.find(escape_byte)) {
    output += text.substr(0, offset);
    text.remove_prefix(offset + 1);
    if (consume_prefix(text, "]")) {
      // An operating system command ends with BEL, or with a further escape sequence.
      take_prefix_while(text, SIZE_MAX, [](char c) { return c != '\a' && c != escape_byte; });
      consume_prefix(text, "\a");
      continue;
    }
    // Only a control sequence has parameters. Intermediate bytes and one final byte follow.
    if (consume_prefix(text, "[")) skip_bytes('0', '?', SIZE_MAX);
    skip_bytes(' ', '/', SIZE_MAX);
    skip_bytes('0', '~', 1);
  }
  output += text;
}

}  // namespace runnel::ts_extract
