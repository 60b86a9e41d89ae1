// A source's list of the streams that have unacknowledged records. A sink needs it because records
// alone cannot distinguish a stream that has no more records from one that has not been read yet.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/delivery/cursor.hpp"

namespace runnel {

struct BacklogReport {
  static constexpr uint64_t unknown_end = UINT64_MAX;

  // Returns the stable address on which a source also listens, so that a sink that has its id from
  // an earlier run can connect before any record arrives.
  static uint32_t get_source_address(uint64_t source_id) {
    return static_cast<uint32_t>(source_id);
  }

  struct StreamBacklog {
    StreamId stream;  // 0 if no id has been assigned yet
    uint64_t acked_position;
    uint64_t end_position;    // or unknown_end
    std::string description;  // for messages, such as "topic t partition 3"
  };

  // The id survives a restart. All members of a consumer group have the same id, and each of them
  // reports every partition. 0 means that the source cannot build a report now.
  uint64_t source_id = 0;
  bool is_final = false;  // the source has read all of its input, and is exiting
  std::vector<StreamBacklog> lagging_streams;
  std::string description;  // of the source, such as "group g, topic t"
  // The ids that earlier runs had, such as before a topic was added. This report covers all of
  // their streams. A source passes them to listen_as_source(), and its AckServer adds them here.
  std::vector<uint64_t> former_source_ids;
  // Not sent. Another process is adding to the source, so no report of this one is final.
  bool has_other_input = false;
};

}  // namespace runnel
