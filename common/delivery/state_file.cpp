#include "common/delivery/state_file.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel {
namespace {

constexpr size_t max_quoted_size = 60;

}  // namespace

std::string_view StateLine::read_word() {
  const std::string_view word = remaining_.substr(0, remaining_.find(' '));
  remaining_.remove_prefix(std::min(word.size() + 1, remaining_.size()));
  return word;
}

uint64_t StateLine::read_number(int base) {
  if (const auto value = parse_integer<uint64_t>(read_word(), base)) return *value;
  throw_parse_error(base == 16 ? "a hexadecimal number" : "a number");
}

std::string StateLine::read_escaped_text() {
  std::string bytes;
  while (!remaining_.empty()) {
    if (consume_prefix(remaining_, "\\n")) {
      bytes += '\n';
    } else if (consume_prefix(remaining_, "\\\\")) {
      bytes += '\\';
    } else {
      bytes += remaining_.front();
      remaining_.remove_prefix(1);
    }
  }
  return bytes;
}

void StateLine::throw_parse_error(std::string_view expected) const {
  // The text is escaped here because a NUL byte would truncate what().
  throw FatalError(
      "cannot parse {}, line {}: expected {}, found \"{}{}\"; the file is corrupt, or was written "
      "by another tool or a newer Runnel; restore it, or upgrade; see RECOVERY in "
      "runnel-delivery(7)",
      file_name_, line_number_, expected, escape_unprintable(text_.substr(0, max_quoted_size)),
      text_.size() > max_quoted_size ? "..." : "");
}

std::vector<StateLine> parse_state_file(std::string_view contents, std::string_view version_line,
                                        std::string_view file_name) {
  auto line_texts = split_text(contents, '\n');
  if (line_texts.front() != version_line) {
    StateLine(line_texts.front(), file_name, 1)
        .throw_parse_error(fmt::format("\"{}\"", version_line));
  }
  if (contents.ends_with('\n')) line_texts.pop_back();
  if (!contents.ends_with("\nend\n")) {
    StateLine(line_texts.back(), file_name, line_texts.size())
        .throw_parse_error("a last line \"end\" with a line feed");
  }
  std::vector<StateLine> lines;
  for (size_t i = 1; i + 1 < line_texts.size(); ++i)
    lines.emplace_back(line_texts[i], file_name, i + 1);
  return lines;
}

std::string serialize_state_file(std::string_view version_line, std::string_view lines) {
  return fmt::format("{}\n{}end\n", version_line, lines);
}

std::string escape_state_text(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    if (c == '\n' || c == '\\') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text;
}

}  // namespace runnel
