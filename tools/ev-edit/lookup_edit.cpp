#include "tools/ev-edit/lookup_edit.hpp"

#include <bit>
#include <cstring>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/csv/reloadable_table.hpp"
#include "common/log/log.hpp"

namespace runnel::ev_edit {
namespace {

bool is_integer_with_point(std::string_view key) {
  return !take_digits(key, SIZE_MAX).empty() && key == ".0";
}

// A hash index of a table's rows by key. A large table exceeds the CPU cache, so each row is stored
// contiguously and found by open addressing. A lookup then takes two memory reads, where
// std::unordered_map took five. A row is its key and its values, each with its size before it. The
// values are the non-empty cells, each as a column index in one byte, a size and the text.
class RowIndex {
 public:
  explicit RowIndex(const Table& table) : slots_(std::bit_ceil(2 * table.row_count + 1)) {
    for (const std::string& column : table.columns) column_headers_.push_back(EditTarget{column});
    if (column_headers_.size() == 1)
      throw FatalError("{} has only the key column '{}'; add a column for each header to set",
                       table.name, table.columns[table.key_index]);
    bool has_only_decimal_keys = table.row_count > 0;
    table.visit_rows([&](const Table::Row& row) {
      add_row(table, row);
      has_only_decimal_keys =
          has_only_decimal_keys && is_integer_with_point(row.get_cell(table.key_index));
    });
    // pandas writes integers like this if their column has an empty cell.
    if (has_only_decimal_keys) {
      log::write_rate_limited("decimal keys",
                              "{}: every key ends in '.0', and keys are compared as text, so 7.0 "
                              "does not match a header 7; export the column '{}' as integers",
                              table.name, table.columns[table.key_index]);
    }
  }

  // Sets a header for each non-empty cell in the row of `key`. Returns whether that row exists.
  bool join_row(std::string_view key, Record& record) const {
    const char* row = slots_[find_slot(key)];
    if (row == nullptr) return false;
    take_cell(row);
    const std::string_view values = take_cell(row);
    for (const char* remaining = values.data(); remaining != row;) {
      const EditTarget& target = column_headers_[static_cast<uint8_t>(*remaining++)];
      target.write_value(record, take_cell(remaining));
    }
    return true;
  }

 private:
  using Size = uint32_t;

  static std::string_view take_cell(const char*& remaining) {
    Size size = 0;
    std::memcpy(&size, remaining, sizeof size);
    remaining += sizeof size + size;
    return {remaining - size, size};
  }

  static void append_cell(std::string& packed, std::string_view cell) {
    const auto size = static_cast<Size>(cell.size());
    packed.append(reinterpret_cast<const char*>(&size), sizeof size).append(cell);
  }

  static std::string pack_values(const Table::Row& row, size_t key_index) {
    std::string values;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (column == key_index || row.cells[column].empty()) continue;
      values += static_cast<char>(column);
      append_cell(values, row.cells[column]);
    }
    return values;
  }

  void add_row(const Table& table, const Table::Row& row) {
    const std::string_view key = row.get_cell(table.key_index);
    const std::string values = pack_values(row, table.key_index);
    const char*& slot = slots_[find_slot(key)];
    if (const char* existing = slot; existing != nullptr) {
      take_cell(existing);
      if (take_cell(existing) != values) throw_conflict(table, key, row.line);
      return;
    }
    std::string packed;
    append_cell(packed, key);
    append_cell(packed, values);
    slot = rows_.copy_bytes(packed).data();
  }

  [[noreturn]] static void throw_conflict(const Table& table, std::string_view key, size_t line) {
    size_t first_line = line;
    table.visit_rows([&](const Table::Row& row) {
      if (row.get_cell(table.key_index) == key) first_line = std::min(first_line, row.line);
    });
    throw FatalError(
        "{} lines {} and {} have the same key but different values; remove one of them", table.name,
        first_line, line);
  }

  // Returns the slot that contains `key`, or else the empty slot where it would be inserted.
  size_t find_slot(std::string_view key) const {
    for (size_t slot = StringHash()(key);; ++slot) {
      slot &= slots_.size() - 1;
      const char* row = slots_[slot];
      if (row == nullptr || take_cell(row) == key) return slot;
    }
  }

  std::vector<EditTarget> column_headers_;
  Arena rows_;
  std::vector<const char*> slots_;
};

class LookupEdit : public Edit {
 public:
  LookupEdit(const std::string& header, const std::string& path)
      : header_(header),
        missing_header_error_(fmt::format("no header '{}'", header)),
        index_(path, {to_lower_case(header)}) {}

  bool apply_edit(Record& record) override {
    index_.apply_pending_reload();
    const auto key = record.find_header(header_);
    if (!key) mark_record(record, missing_header_error_);
    return !key || index_->join_row(*key, record);
  }

 private:
  std::string header_;
  std::string missing_header_error_;
  ReloadableTable<RowIndex> index_;
};

}  // namespace

EditPtr make_lookup_edit(const std::string& header, const std::string& path) {
  return std::make_unique<LookupEdit>(header, path);
}

}  // namespace runnel::ev_edit
