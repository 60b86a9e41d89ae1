// A tool marks a record that it cannot process: it sets the record's `error` and passes it on.
#pragma once

#include <string_view>

#include "common/log/log.hpp"
#include "common/record/record.hpp"

namespace runnel {

// The summary at exit groups records by `reason`, so `reason` should not quote the record.
inline void mark_record(Record& record, std::string_view reason) {
  record.mark_error(log::get_tool_name(), reason);
}

}  // namespace runnel
