#include "common/csv/row_parser.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace runnel::csv {
namespace {

// Also trims no-break spaces, which are common in text that was copied from a web page.
std::string_view trim_cell(std::string_view cell) {
  constexpr std::string_view no_break_space = "\u00A0";
  for (cell = trim_whitespace(cell); cell.ends_with(no_break_space); cell = trim_whitespace(cell))
    cell.remove_suffix(no_break_space.size());
  while (consume_prefix(cell, no_break_space)) cell = trim_whitespace(cell);
  return cell;
}

bool is_comment(std::string_view line, char delimiter) {
  const std::string_view text = trim_whitespace(line);
  if (!text.starts_with('#')) return false;
  if (text.starts_with("# ")) return true;
  // If the delimiter is a tab, the '#' may be in a later cell.
  const size_t cell_end = line.find(delimiter);
  return cell_end == std::string_view::npos ||
         (cell_end > line.find('#') && !is_error_value(trim_cell(line.substr(0, cell_end))));
}

bool is_line_break(char c) { return c == '\r' || c == '\n'; }

// Removes a cell from the start of `text`, up to its delimiter or line break. Returns nullopt if a
// quote is not closed, or is in the middle of the cell. Blanks around the quotes are allowed.
std::optional<std::string> take_cell(std::string_view& text, char delimiter) {
  const auto take_unquoted_text = [&] {
    return trim_cell(take_prefix_while(
        text, SIZE_MAX, [&](char c) { return c != delimiter && c != '"' && !is_line_break(c); }));
  };
  const std::string_view unquoted = take_unquoted_text();
  if (!text.starts_with('"')) return std::string(unquoted);
  if (!unquoted.empty()) return std::nullopt;
  std::string cell;
  while (consume_prefix(text, "\"")) {
    const size_t closing_quote = text.find('"');
    if (closing_quote == std::string_view::npos) return std::nullopt;
    cell += text.substr(0, closing_quote);
    text.remove_prefix(closing_quote + 1);
    if (text.starts_with('"')) cell += '"';
  }
  if (!take_unquoted_text().empty() || text.starts_with('"')) return std::nullopt;
  return std::string(trim_cell(cell));
}

// Removes a row and its line break from `text`. Returns false if the row has a quoting error.
bool take_row(std::string_view& text, char delimiter, std::vector<std::string>& cells) {
  cells.clear();
  do {
    std::optional<std::string> cell = take_cell(text, delimiter);
    if (!cell) return false;
    cells.push_back(std::move(*cell));
  } while (consume_prefix(text, {&delimiter, 1}));
  if (!text.empty()) take_line(text);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return true;
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  // find_first_of() would call memchr for every byte.
  const auto* const end = std::ranges::find_if(text, is_line_break);
  size_t size = std::min<size_t>(end - text.begin() + 1, text.size());
  if (text.substr(size - 1, 2) == "\r\n") ++size;
  const std::string_view line = text.substr(0, size);
  text.remove_prefix(size);
  return line;
}

bool is_error_value(std::string_view cell) {
  // Most error values are in upper case and end with '!' or '?'. These translations of #N/A do not.
  constexpr std::array<std::string_view, 5> not_available{"N/A", "NV", "N/D", "N/B", "Н/Д"};
  if (!consume_prefix(cell, "#")) return false;
  return std::ranges::count(not_available, cell) > 0 ||
         ((cell.ends_with('!') || cell.ends_with('?')) && cell.size() > 1 &&
          std::ranges::none_of(cell, [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); }));
}

std::optional<size_t> parse_rows(std::string_view text, char delimiter, size_t first_line,
                                 const RowVisitor& visit_row, const CommentVisitor& visit_comment) {
  Row row{.line = first_line};
  while (!text.empty()) {
    std::string_view next_lines = text;
    // A comment is not parsed as a row, since it may have unbalanced quotes.
    if (const std::string_view line = take_line(next_lines); is_comment(line, delimiter)) {
      if (visit_comment) visit_comment(trim_whitespace(line), row.line);
      text = next_lines;
    } else if (!take_row(text, delimiter, row.cells)) {
      return row.line;
    } else if (row.cells.size() > 1 || (!row.cells.empty() && !row.cells[0].starts_with('#'))) {
      // A spreadsheet saves a comment that contains the delimiter as one quoted cell.
      visit_row(row);
    }
    // A quoted cell may span lines.
    for (++row.line; next_lines.size() > text.size(); ++row.line) take_line(next_lines);
  }
  return std::nullopt;
}

}  // namespace runnel::csv
