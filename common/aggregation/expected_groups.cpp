#include "common/aggregation/expected_groups.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel {

KeyColumn ExpectedGroups::get_key_column(const std::vector<std::string>& group_by) {
  const auto is_not_total = [](std::string_view cell) {
    return to_lower_case(cell).find("total") == std::string::npos;
  };
  KeyColumn column{"cidr", is_not_total};
  for (const std::string& name : group_by) column.alternative_names.push_back(to_lower_case(name));
  return column;
}

ExpectedGroups ExpectedGroups::parse_table(const Table& table,
                                           const std::vector<std::string>& group_by) {
  ExpectedGroups groups;
  std::vector<size_t> indexes;
  for (const std::string& name : group_by) {
    indexes.push_back(table.find_column(to_lower_case(name)));
    groups.has_column.push_back(indexes.back() < table.columns.size());
  }
  if (std::ranges::count(groups.has_column, true) == 0) {
    throw FatalError("{} has no column that is a header of --by {}; its columns are {}", table.name,
                     fmt::join(group_by, ","), fmt::join(table.columns, ","));
  }
  for (size_t index = 0; index < group_by.size(); ++index) {
    if (!groups.has_column[index] && group_by[index] != "origin")
      log::warning("{} has no column '{}', so any value of that header counts for a row",
                   table.name, group_by[index]);
  }
  std::set<std::vector<std::string>> rows;
  const auto cidr_index = table.find_column("cidr");
  table.visit_rows([&](const Table::Row& row) {
    if (row.get_cell(cidr_index).ends_with("/0")) return;  // for unknown senders
    std::vector<std::string> values;
    values.reserve(indexes.size());
    for (const size_t index : indexes) values.emplace_back(row.get_cell(index));
    if (!std::ranges::all_of(values, &std::string::empty)) rows.insert(std::move(values));
    if (rows.size() > max_count)
      throw FatalError("{} line {}: more than {} groups are expected", table.name, row.line,
                       max_count);
  });
  groups.rows.assign(rows.begin(), rows.end());
  return groups;
}

}  // namespace runnel
