// The groups that --expect lists, from a CSV file such as the map of tag-origin.
#pragma once

#include <string>
#include <vector>

#include "common/csv/table.hpp"

namespace runnel {

struct ExpectedGroups {
  static constexpr size_t max_count = 10'000;

  std::vector<bool> has_column;                // for each header that records are grouped by
  std::vector<std::vector<std::string>> rows;  // distinct; a header without a column has ""

  // Returns the column by which the header row of the file is found.
  static KeyColumn get_key_column(const std::vector<std::string>& group_by);
  // Throws FatalError if `table` has no column of `group_by`, or too many rows.
  static ExpectedGroups parse_table(const Table& table, const std::vector<std::string>& group_by);
};

}  // namespace runnel
