// A CSV file, parsed leniently enough for spreadsheet exports and manually edited files.
//
// The header is the first row that contains the name of the key column. That determines the
// delimiter (comma, semicolon, tab or '|') without heuristics, and skips any title above the
// header. Only if there is no such row can the header be a comment. Column names are converted to
// lower case.
//
// These are ignored: a BOM, CRLF, whitespace around cells, empty rows, comments, totals, repeated
// headers, and unnamed leading columns, where pandas and R write row numbers. An ignored line that
// may have been meant as data gets a warning.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/csv/row_parser.hpp"

namespace runnel {

struct KeyColumn {
  std::string name;  // in lower case
  // Distinguishes a key from a label or a comment. The table's consumer reports other invalid keys.
  bool (*accepts_key)(std::string_view cell) = [](std::string_view) { return true; };
  std::vector<std::string> alternative_names;  // tried in order, if the file has no column `name`
};

// The rows are parsed again at each visit, so a table takes no more memory than its file.
class Table {
 public:
  using Row = csv::Row;

  std::string name;
  std::vector<std::string> columns;
  size_t key_index = 0;  // in `columns`
  size_t row_count = 0;
  std::vector<std::string> warnings;

  // Throws a FatalError that names the file and the line.
  static Table parse_csv(const std::string& name, std::string text, const KeyColumn& key_column);
  static std::string read_text(const std::string& path);

  // Visits the rows that have a key.
  void visit_rows(const std::function<void(const Row&)>& visit_row) const;

  // Returns the index of `column`, or columns.size() if there is no such column.
  size_t find_column(std::string_view column) const;

 private:
  enum class RowKind { data, header, total, keyless };

  bool find_header(std::string_view prefix);
  void set_columns(const Row& header);
  RowKind classify_row(const Row& row) const;
  bool resembles_row(std::string_view comment) const;
  void remove_unnamed_cells(Row& row) const;
  void parse_body(const csv::RowVisitor& visit_row, const csv::CommentVisitor& visit_comment) const;
  void count_rows();

  std::string text_;
  KeyColumn key_column_;
  size_t body_offset_ = 0;  // of the header row
  size_t header_line_ = 0;
  char delimiter_ = ',';
  std::vector<std::string> header_cells_;  // including those of unnamed columns
  size_t key_cell_index_ = 0;              // in `header_cells_`
  size_t index_column_count_ = 0;          // the unnamed leading columns
};

}  // namespace runnel
