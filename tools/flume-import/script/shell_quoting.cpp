#include "tools/flume-import/script/shell_quoting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::flume_import {
namespace {

bool is_safe_unquoted(std::string_view text) {
  // These keywords are valid as unquoted arguments, but shellcheck reports them as syntax errors.
  constexpr std::array keywords{"do", "done", "then", "else", "elif", "fi", "esac"};
  static constexpr std::string_view punctuation = "_./:=,@%+-";
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || punctuation.find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) &&
         std::ranges::count(keywords, text) == 0;
}

std::string escape_for_double_quotes(std::string_view text) {
  return escape_characters(text, "$`\"\\", '\\');
}

std::string quote_literal(std::string_view text) {
  if (escape_unprintable(text) == text && text.find('\'') == std::string_view::npos)
    return fmt::format("'{}'", text);
  std::string word = "$'";
  while (!text.empty()) {
    const size_t size = get_printable_size(text);
    if (text.front() == '\'' || text.front() == '\\') word += '\\';
    word += size > 0 ? std::string(text.substr(0, size))
                     : fmt::format("\\x{:02x}", text.front() & 0xFF);
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return word + "'";
}

}  // namespace

std::string format_bash_expansion(const EnvReference& reference) {
  const auto& [name, fallback] = reference;
  // An invalid name means that a placeholder was split. Bash could execute code in such a name.
  if (!is_variable_name(name))
    throw FatalError(
        "cannot translate a ${{env:...}} reference that spans two fields of a setting; use a "
        "separate reference for each field");
  if (!fallback) return fmt::format("${{{}}}", name);
  const bool is_bare = fallback->empty() || is_safe_unquoted(*fallback);
  return fmt::format("${{{}:-{}}}", name,
                     is_bare ? *fallback : '"' + escape_for_double_quotes(*fallback) + '"');
}

std::string quote_shell_word(std::string_view text) {
  if (is_safe_unquoted(text)) return std::string(text);
  if (!has_references(text)) return quote_literal(text);
  std::string word;
  visit_segments(
      text,
      [&](std::string_view literal) {
        word += escape_unprintable(literal) == literal ? escape_for_double_quotes(literal)
                                                       : '"' + quote_literal(literal) + '"';
      },
      [&](const EnvReference& reference) { word += format_bash_expansion(reference); });
  return '"' + word + '"';
}

}  // namespace runnel::flume_import
