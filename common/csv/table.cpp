#include "common/csv/table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/text_file.hpp"
#include "common/base/units.hpp"

namespace runnel {
namespace {

constexpr size_t max_file_size = 256 * mebibyte;
constexpr size_t max_lines_above_header = 1000;
constexpr size_t max_column_count = 256;

// The lines that are ignored for one reason. They share a warning.
struct IgnoredLines {
  size_t line_count = 0;
  size_t first_line = 0;

  void add_line(size_t line) {
    if (line_count++ == 0) first_line = line;
  }
  std::string format_location() const {
    return fmt::format("line {}{}", first_line,
                       line_count > 1 ? fmt::format(" and {} more", line_count - 1) : "");
  }
};

bool is_total_label(std::string_view cell) {
  constexpr std::array<std::string_view, 5> labels{"total", "totals", "subtotal", "grand total",
                                                   "sum"};
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::ranges::any_of(labels, [&](auto label) { return equals_ignoring_case(cell, label); });
}

void check_encoding(const std::string& name, std::string_view text) {
  if (is_utf8(text)) return;
  size_t line = 1;
  while (is_utf8(csv::take_line(text))) ++line;
  throw FatalError(
      "{} line {} is not UTF-8; save the file as \"CSV UTF-8\", or convert it with iconv", name,
      line);
}

}  // namespace

Table Table::parse_csv(const std::string& name, std::string text, const KeyColumn& key_column) {
  check_encoding(name, text);
  Table table;
  table.name = name;
  table.text_ = std::move(text);
  table.key_column_ = key_column;
  std::vector<std::string> key_names = key_column.alternative_names;
  key_names.insert(key_names.begin(), key_column.name);
  const auto try_key_name = [&](const std::string& key_name) {
    table.key_column_.name = key_name;
    return table.find_header("") || table.find_header("#");
  };
  if (std::ranges::none_of(key_names, try_key_name))
    throw FatalError("{} has no header row with a '{}' column", name,
                     fmt::join(key_names, "' or '"));
  table.key_index = table.find_column(table.key_column_.name);
  table.count_rows();
  return table;
}

std::string Table::read_text(const std::string& path) {
  return read_text_file(path, max_file_size);
}

// Finds the first line that starts with `prefix`, and then has the key column's name as a cell with
// any delimiter.
bool Table::find_header(std::string_view prefix) {
  const auto is_key = [&](const std::string& cell) {
    return to_lower_case(cell) == key_column_.name;
  };
  std::string_view remaining = strip_bom(text_);
  for (header_line_ = 1; header_line_ <= max_lines_above_header && !remaining.empty();
       ++header_line_) {
    std::string_view line = csv::take_line(remaining);
    if (!consume_prefix(line, prefix)) continue;
    body_offset_ = line.data() - text_.data();
    for (const char delimiter : {',', ';', '\t', '|'}) {
      delimiter_ = delimiter;
      csv::parse_rows(line, delimiter, header_line_, [&](const Row& row) {
        if (std::ranges::any_of(row.cells, is_key)) set_columns(row);
      });
      if (!columns.empty()) return true;
    }
  }
  return false;
}

void Table::set_columns(const Row& header) {
  header_cells_ = header.cells;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    const std::string& cell = header.cells[i];
    if (cell.empty()) {
      if (columns.empty()) ++index_column_count_;
      continue;
    }
    if (find_column(to_lower_case(cell)) < columns.size()) {
      throw FatalError("{} line {}: two columns are named '{}', ignoring case; rename one", name,
                       header.line, cell);
    }
    columns.push_back(to_lower_case(cell));
    if (columns.back() == key_column_.name) key_cell_index_ = i;
    if (columns.size() > max_column_count) {
      throw FatalError("{} line {}: the header row has more than {} columns", name, header.line,
                       max_column_count);
    }
  }
}

Table::RowKind Table::classify_row(const Row& row) const {
  const std::string_view key = row.get_cell(key_cell_index_);
  if (key.empty() || csv::is_error_value(key))
    return std::ranges::any_of(row.cells, is_total_label) ? RowKind::total : RowKind::keyless;
  if (row.cells == header_cells_) return RowKind::header;  // repeated if files were concatenated
  return is_total_label(key) && !key_column_.accepts_key(key) ? RowKind::total : RowKind::data;
}

// Returns whether `comment` would be a valid row if its first cell were quoted. It is then either a
// disabled row or a value that starts with '#', and only its author knows which.
bool Table::resembles_row(std::string_view comment) const {
  if (comment.starts_with("# ")) return false;
  while (consume_prefix(comment, "#")) {
  }
  bool is_valid_row = false;
  csv::parse_rows(comment, delimiter_, 0, [&](Row& row) {
    row.cells.front() = fmt::format("#{}", row.cells.front());
    is_valid_row = row.cells.size() > 1 && row.cells.size() <= header_cells_.size() &&
                   classify_row(row) == RowKind::data &&
                   key_column_.accepts_key(row.get_cell(key_cell_index_));
  });
  return is_valid_row;
}

// Throws if a cell has text in an unnamed column other than the leading ones.
void Table::remove_unnamed_cells(Row& row) const {
  size_t kept_count = 0;
  for (size_t i = index_column_count_; i < row.cells.size(); ++i) {
    if (i < header_cells_.size() && !header_cells_[i].empty()) {
      row.cells[kept_count++].swap(row.cells[i]);
    } else if (!row.cells[i].empty()) {
      throw FatalError(
          "{} line {}: '{}' is in a column with no name; name the column, or put quotes "
          "around a cell that contains the delimiter",
          name, row.line, row.cells[i]);
    }
  }
  row.cells.resize(kept_count);
}

void Table::parse_body(const csv::RowVisitor& visit_row,
                       const csv::CommentVisitor& visit_comment) const {
  const auto error_line = csv::parse_rows(std::string_view(text_).substr(body_offset_), delimiter_,
                                          header_line_, visit_row, visit_comment);
  if (error_line) {
    throw FatalError(
        "{} line {}: an unexpected or unclosed quote; inside a quoted cell, write \"\" for \"",
        name, *error_line);
  }
}

void Table::count_rows() {
  IgnoredLines keyless_rows;
  IgnoredLines ambiguous_comments;
  parse_body(
      [&](const Row& row) {
        const RowKind kind = classify_row(row);
        if (kind == RowKind::data) ++row_count;
        if (kind == RowKind::keyless) keyless_rows.add_line(row.line);
      },
      [&](std::string_view comment, size_t line) {
        if (resembles_row(comment)) ambiguous_comments.add_line(line);
      });
  if (row_count == 0) warnings.push_back(fmt::format("{} has no rows, so nothing can match", name));
  if (keyless_rows.line_count > 0) {
    warnings.push_back(fmt::format("{} {}: ignoring a row that has no key in the column '{}'", name,
                                   keyless_rows.format_location(), key_column_.name));
  }
  if (ambiguous_comments.line_count > 0) {
    warnings.push_back(fmt::format(
        "{} {}: ignoring a row that starts with '#' as a comment; put its first cell in quotes to "
        "read it, or a space after the '#' to confirm the comment",
        name, ambiguous_comments.format_location()));
  }
}

void Table::visit_rows(const std::function<void(const Row&)>& visit_row) const {
  parse_body(
      [&](Row& row) {
        if (classify_row(row) != RowKind::data) return;
        remove_unnamed_cells(row);
        visit_row(row);
      },
      {});
}

size_t Table::find_column(std::string_view column) const {
  return std::ranges::find(columns, column) - columns.begin();
}

}  // namespace runnel
