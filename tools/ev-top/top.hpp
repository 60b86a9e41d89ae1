// Reads records until the end of input, shows the live view meanwhile if stdout is a terminal, and
// then prints the report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process/stage_context.hpp"
#include "common/stream/record_reader.hpp"
#include "tools/ev-top/ranking.hpp"

namespace runnel::ev_top {

struct TopOptions {
  ReaderOptions reader;
  std::vector<std::string> group_by{"origin", "app", "owner"};
  std::optional<std::string> expected_path;
  SortKey sort_key = SortKey::marked;
  std::optional<uint64_t> max_rows;
  bool is_json = false;
  bool is_report_only = false;
};

void run_top(StageContext& context, const TopOptions& options);

}  // namespace runnel::ev_top
