#pragma once

#include <cstdint>
#include <string_view>

#include "common/aggregation/group_aggregator.hpp"

namespace runnel::ev_top {

// Adds one record from `origin`, which is marked if `error` is not empty.
inline void add_test_record(GroupAggregator& aggregator, std::string_view origin,
                            std::string_view error = "", int64_t second = 0,
                            std::string_view body = "body") {
  Record record;
  record.add_header(header::origin, origin);
  record.set_body(body);
  record.set_error(error);
  aggregator.add_record(record, 0, second);
}

}  // namespace runnel::ev_top
