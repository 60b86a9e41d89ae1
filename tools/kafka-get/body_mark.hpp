// Marks a record whose body ev-mask and ev-edit must not take for searchable text.
#pragma once

#include "common/log/log.hpp"
#include "common/record/record.hpp"

namespace runnel::kafka_get {

// has_unsearchable_body() reads only the start of a mark, so a producer's mark goes after `reason`.
inline void mark_unsearchable_body(Record& record, std::string_view reason) {
  const std::string_view earlier = record.get_error();
  record.set_error(fmt::format("{}: {}{}{}", log::get_tool_name(), reason,
                               earlier.empty() ? "" : "; earlier: ", earlier));
}

}  // namespace runnel::kafka_get
