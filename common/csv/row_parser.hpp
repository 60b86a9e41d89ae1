// Splits CSV text (RFC 4180) into rows, and separates them from comments. No CSV library is in both
// Debian and conda-forge.
//
// A comment is a line that starts with an unquoted '#'. A spreadsheet's error value, like #N/A, is
// a cell instead, because spreadsheets write it without quotes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::csv {

struct Row {
  size_t line;
  std::vector<std::string> cells;  // by column; empty cells at the end are omitted

  std::string_view get_cell(size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

using RowVisitor = std::function<void(Row&)>;
using CommentVisitor = std::function<void(std::string_view text, size_t line)>;

// Removes the first line from `text`, and returns it with its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

// Returns whether `cell` is the result of a failed formula, like #N/A or #REF!.
bool is_error_value(std::string_view cell);

// Calls `visit_row` for each non-empty row, and `visit_comment`, if it is set, for each comment.
// Returns the line number of the first row with a quoting error, if there is one.
std::optional<size_t> parse_rows(std::string_view text, char delimiter, size_t first_line,
                                 const RowVisitor& visit_row,
                                 const CommentVisitor& visit_comment = {});

}  // namespace runnel::csv
